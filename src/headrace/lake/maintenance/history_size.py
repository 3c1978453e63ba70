"""The notice after a build that old versions take far more space than the current tables."""

import math
from contextlib import suppress

from msgspec.structs import replace

from headrace.core.errors import LakeError
from headrace.core.units import size_text
from headrace.lake.format.records import Usage
from headrace.lake.lake import Lake
from headrace.lake.maintenance.gc import USAGE, collect
from headrace.lake.manifests import files_beyond
from headrace.lake.versioning.snapshot import Snapshot

_TIMES_THE_CURRENT = 3
_SMALLEST_HISTORY = 10**6
#: Measuring reads all history, so it waits until that has grown by this share.
_GROWTH = 0.25


def history_notice(lake: Lake, base: Snapshot, commit: str | None, limit: str | None) -> str | None:
    """The notice for a build from `base` to `commit`, if one is due. `limit` is `keep_history`."""
    with suppress(LakeError, OSError):  # The build has published, and must not fail over this.
        if not commit or not (replaced := _replaced(base, Snapshot(lake.store, commit))):
            return None
        usage = _updated(lake, replaced)
        if usage.history >= max(_TIMES_THE_CURRENT * usage.current, _SMALLEST_HISTORY):
            advice = (
                f"`headrace gc` drops those older than {limit}, and --older-than sets less."
                if limit
                else 'Set keep_history = "30d" in the project file, and run `headrace gc`.'
            )
            return (
                f"Old versions in the lake's history take {size_text(usage.history)}, and the "
                f"current tables {size_text(usage.current)}. {advice}"
            )
    return None


def _replaced(before: Snapshot, after: Snapshot) -> int:
    """The bytes of the data files that `before` has and `after` no longer has."""
    total = 0
    for old, new in before.differences(after).values():
        if version := before.version(old):
            kept = later.manifests if (later := after.version(new)) else ()
            total += sum(file.size for file in files_beyond(before.store, version.manifests, kept))
    return total


def _updated(lake: Lake, replaced: int) -> Usage:
    usage = lake.store.recall(*USAGE, Usage) or Usage()
    usage = replace(usage, replaced=usage.replaced + replaced)
    if usage.replaced >= _GROWTH * max(usage.history, usage.current, _SMALLEST_HISTORY):
        found = collect(lake, None, math.inf, dry_run=True)
        usage = Usage(found.current_bytes, found.history_bytes)
    lake.store.record(*USAGE, usage)
    lake.store.flush()
    return usage
