"""Why a model is rebuilt or reused.

Each result is stored with a fingerprint: one digest for its code, one for each input, and so on.
A model is reused if a result with today's fingerprint exists. Otherwise `why_it_runs` compares
today's fingerprint with that of its last build, and names the difference. `str` of a `Reason` is
what users read.
"""

from collections.abc import Collection
from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from headrace.core.errors import listed
from headrace.core.results import UNCHANGED
from headrace.core.volatility import Cause, Volatility
from headrace.lake.format import fingerprint_parts as part
from headrace.pipeline.fingerprint import Fingerprint
from headrace.pipeline.updates import span_words
from headrace.planner.keyed_fingerprints import was_read_under_another_key


class Why(StrEnum):
    """The kinds of reason. `plan --json` shows their values."""

    # Its code does not run.
    UNCHANGED = auto()
    BUILT_EARLIER = auto()
    COMPUTED_EARLIER = auto()
    SOURCE = auto()

    # It runs whether or not anything changed.
    NEW = auto()
    NO_CACHE = auto()
    VOLATILE = auto()
    RESULT_GONE = auto()

    # Whether it runs is known only within the run.
    DEFERRED = auto()

    # It runs because this changed.
    PARAMETER = auto()
    CODE = auto()
    RENDERED = auto()
    BUILDS_ON = auto()
    FUNCTION = auto()
    DIGEST_KEY = auto()
    VARIABLE = auto()
    OPTIONS = auto()
    WINDOW = auto()
    AFTER_BACKFILL = auto()
    FILE = auto()
    PACKAGES = auto()
    TIMEZONE = auto()
    SETTINGS = auto()
    ENGINE = auto()
    READ = auto()
    INPUT = auto()


_WORDS = {
    Why.UNCHANGED: UNCHANGED,
    Why.BUILT_EARLIER: "built by an earlier run",
    Why.COMPUTED_EARLIER: "writes the rows of an earlier run",
    Why.SOURCE: "source",
    Why.NEW: "new",
    Why.NO_CACHE: "--no-cache",
    Why.VOLATILE: "not reusable: {}",
    Why.RESULT_GONE: "its last result is gone",
    Why.DEFERRED: "it is rendered in the run, and may then be reused",
    Why.PARAMETER: "a parameter changed",
    Why.CODE: "code changed",
    Why.RENDERED: "its rendered code changed",
    Why.BUILDS_ON: "it now builds on its table",
    Why.FUNCTION: "a function changed",
    Why.DIGEST_KEY: "it was built under another digest key",
    Why.VARIABLE: "an environment variable changed, or the digest key",
    Why.OPTIONS: "options changed",
    Why.WINDOW: "the cursor's window changed",
    Why.AFTER_BACKFILL: "its last build was a backfill",
    Why.FILE: "a file it reads changed",
    Why.PACKAGES: "the environment's packages changed",
    Why.TIMEZONE: "the time zone changed",
    Why.SETTINGS: "DuckDB's extensions or settings changed",
    Why.ENGINE: "Headrace or DuckDB changed",
    Why.READ: "what it read changed: {}",
    Why.INPUT: "input changed: {}",
}

#: If several parts changed, the first is named. A parameter's value is also part of the code.
_CHANGES = {
    part.PARAMETERS: Why.PARAMETER,
    part.CODE: Why.CODE,
    part.FUNCTIONS: Why.FUNCTION,
    part.KEY: Why.DIGEST_KEY,
    part.ENVIRONMENT: Why.VARIABLE,
    part.OPTIONS: Why.OPTIONS,
    part.HISTORY: Why.OPTIONS,
    part.SNAPSHOT: Why.OPTIONS,
    part.WINDOW: Why.WINDOW,
    part.FILES: Why.FILE,
    part.PACKAGES: Why.PACKAGES,
    part.TIMEZONE: Why.TIMEZONE,
    part.SETTINGS: Why.SETTINGS,
    part.ENGINE: Why.ENGINE,
}


class Redo(StrEnum):
    """What becomes of the rows that a table with history already has, if that is worth saying."""

    AS_USUAL = ""
    FULL_REFRESH = "full refresh"
    DISCARD_SNAPSHOT = "the snapshot is discarded"
    REPLAY_ALL = "all history is replayed"
    REPLAY_SPAN = "the last {} of history are replayed"
    REPLAY_NONE = "history is not replayed"
    REPLAY_HELD = "all periods that its inputs hold are redone"
    CHANGED_PERIODS = "the periods that changed are redone"


class VolatileSource(NamedTuple):
    """Sources have no line in a plan, so their readers name their volatility."""

    name: str
    volatility: Volatility

    def __str__(self) -> str:
        return f"{self.name} {self.volatility}"


class Reason(Struct, frozen=True):
    why: Why
    #: The inputs or files that changed, or what makes it volatile.
    details: tuple[str | Volatility | VolatileSource, ...] = ()
    redo: Redo = Redo.AS_USUAL
    #: For REPLAY_SPAN, such as "3d".
    span: str | None = None

    def __str__(self) -> str:
        why = _WORDS[self.why].format(listed(map(str, self.details), 3))
        if self.redo is Redo.AS_USUAL:
            return why
        redo = self.redo.format(self.span and span_words(self.span))
        # With nothing changed, it runs only to redo its history.
        return redo if self.why is Why.RESULT_GONE else f"{why}; {redo}"


def why_it_runs(
    now: Fingerprint, before: Fingerprint | None, sources: Collection[VolatileSource]
) -> Reason:
    """For a model with no result to reuse. In `now`, an input that runs first has an empty part."""
    own = [each for each in now.volatility if each.cause is not Cause.INPUT]
    if any(each.cause is Cause.DEFERRED for each in own):
        return Reason(Why.DEFERRED if before else Why.NEW)
    if own or sources:
        return Reason(Why.VOLATILE, (*own, *sources))
    if not before:
        return Reason(Why.NEW)
    changed = [
        key
        for key in now.parts | before.parts
        if not now.parts.get(key) or now.parts[key] != before.parts.get(key)
    ]
    if why := next((why for key, why in _CHANGES.items() if key in changed), None):
        ends_backfill = why is Why.WINDOW and part.WINDOW not in now.parts
        return Reason(Why.AFTER_BACKFILL if ends_backfill else why)
    if was_read_under_another_key(now, before):
        return Reason(Why.DIGEST_KEY)
    if reads := part.names_of(part.READ, changed):
        return Reason(Why.READ, reads)
    if changed:
        return Reason(Why.INPUT, part.names_of(part.INPUT, changed))
    if before.volatility:  # It showed only while the model ran.
        return Reason(Why.VOLATILE, before.volatility)
    return Reason(Why.RESULT_GONE)
