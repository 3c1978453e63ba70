"""Why a node runs, in words."""

from collections.abc import Collection

from headrace.core.errors import listed
from headrace.lake.versioning.only_copies import HISTORY, SNAPSHOT
from headrace.model.fingerprint import Fingerprint
from headrace.planner.fingerprints import INPUT, READ
from headrace.planner.keyed_fingerprints import ENVIRONMENT, KEY, was_read_under_another_key

GONE = "its last result is gone"

#: The most telling first: a parameter's value is also part of the SQL it goes into.
_CHANGES = {
    "parameters": "a parameter changed",
    "code": "code changed",
    "functions": "a function changed",
    KEY: "it was built under another digest key",
    ENVIRONMENT: "an environment variable changed, or the digest key",
    "options": "options changed",
    HISTORY: "options changed",
    SNAPSHOT: "options changed",
    "window": "the cursor's window changed",
    "files": "a file it reads changed",
    "packages": "the environment's packages changed",
    "timezone": "the time zone changed",
    "engine": "Headrace or DuckDB changed",
}


def why_it_runs(now: Fingerprint, before: Fingerprint | None, via: Collection[str] = ()) -> str:
    """`now` has an empty part for each input that runs first. `via` are signs in its sources."""
    signs = [*(sign for sign in now.signs if not sign.startswith(INPUT)), *via]
    if signs:
        return f"not reusable: {listed(signs, 3)}"
    if not before:
        return "new"
    changed = [
        k
        for k in now.parts | before.parts
        if not now.parts.get(k) or now.parts[k] != before.parts.get(k)
    ]
    if own := next((reason for part, reason in _CHANGES.items() if part in changed), None):
        return own
    if was_read_under_another_key(now, before):
        return _CHANGES[KEY]
    if read := [part.removeprefix(READ) for part in changed if part.startswith(READ)]:
        return f"what it read changed: {listed(read, 3)}"
    if changed:
        return f"input changed: {listed((part.removeprefix(INPUT) for part in changed), 3)}"
    if before.signs:
        return f"not reusable: {listed(before.signs, 3)}"
    return GONE


def with_remark(reason: str, remark: str) -> str:
    """A remark on a model's history says better than GONE why it runs with nothing changed."""
    if not remark:
        return reason
    return remark if reason == GONE else f"{reason}; {remark}"
