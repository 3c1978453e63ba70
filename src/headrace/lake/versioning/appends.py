"""Merging two versions of a table to which both sides only appended.

Only files with a `batch` id count as appended. They come from writes that never read the table, so
their rows cannot depend on what the other side added. Each version also lists the files that were
imported into it, so that the same rows are not added twice.

Appends also join small files. A joined file's `batch` lists the beginnings of the ids in it.
Rows that another branch has are never joined with rows that it lacks, which a merge must give it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import filterfalse

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.format.objects import DataFile, Names, TableVersion
from headrace.lake.manifests import files_beyond, files_of, with_files
from headrace.lake.store import Store
from headrace.lake.versioning import refs
from headrace.lake.versioning.snapshot import Snapshot

_DIGESTS_IN_A_PIECE = 128
_JOINED, _SHORT_ID = "+", 8


class TableConflict(Exception):
    """Why two changes to a table cannot both be kept."""


def imported(store: Store, version: TableVersion) -> set[str]:
    """The digests of the source files that were imported into a table."""
    return {name for piece in store.get_all(version.imports, Names) for name in piece.names}


def with_imported(store: Store, version: TableVersion, digests: Collection[str]) -> TableVersion:
    """The version with these digests added to its list of imported files."""
    pieces, tail = list(version.imports), sorted(digests)
    if pieces and len(last := store.get(pieces[-1], Names).names) < _DIGESTS_IN_A_PIECE:
        pieces, tail = pieces[:-1], [*last, *tail]
    return replace(version, imports=(*pieces, store.add(Names(tuple(tail))))) if tail else version


def joined_batch(files: Iterable[DataFile]) -> str:
    """The `batch` of a file that holds the rows of these appended ones."""
    return _JOINED + _JOINED.join(sorted(_batches(files)))


def joinable(store: Store, name: TableName, files: Iterable[DataFile]) -> list[list[DataFile]]:
    """Appended files of a table, in groups whose rows are on the same branches."""
    versions = (Snapshot(store, tip).get(name) for tip in {*refs.named(store, "branch").values()})
    held = [_batches(files_of(store, each)) for each in {v.manifests for v in versions if v}]
    groups = defaultdict(list)
    for file in files:
        own = _batches([file])
        groups[tuple((own <= each, own.isdisjoint(each)) for each in held)].append(file)
    return list(groups.values())


def combine_appends(
    store: Store, base: TableVersion | None, ours: TableVersion, theirs: TableVersion
) -> TableVersion:
    """A version with the rows that both sides added to `base`.

    Raises TableConflict if either side did more than append, or the two appends do not fit
    together.
    """
    start = base or TableVersion(ours.schema, partitioning=ours.partitioning)
    added = [files_beyond(store, side.manifests, start.manifests) for side in (ours, theirs)]
    why = "changed on both sides" if base else "created on both sides"
    if not all(map(partial(_only_adds, store, start), (ours, theirs), added)):
        is_compacted = {ours.compacted, theirs.compacted} - {start.compacted, None}
        raise TableConflict(f"{why}, and compacted" if is_compacted else why)
    if ours.owner != theirs.owner:
        raise TableConflict("has another owner on each side")
    layouts = {side.schema.layout for side in (ours, theirs)} - {start.schema.layout}
    newest = ours if ours.schema.layout in layouts else theirs
    if len(layouts) > 1 or (layouts and not (base and _has_evolved(store, base, newest))):
        raise TableConflict("has other columns on each side")
    had = imported(store, start)
    our_files, their_files = (imported(store, side) - had for side in (ours, theirs))
    old = _batches(files_of(store, start.manifests))
    our_batches, their_batches = (
        _batches(filter(_is_joined, files)) - old | _batches(filterfalse(_is_joined, files))
        for files in added
    )
    if our_files & their_files or our_batches & their_batches:
        raise TableConflict("got the same rows on both sides")
    if appended := _appended(start, old, theirs, added[1]):
        manifests = with_files(store, ours.manifests, appended)
    elif appended := _appended(start, old, ours, added[0]):
        manifests = with_files(store, theirs.manifests, appended)
    else:
        raise TableConflict(f"{why}, and both joined their new rows with older ones")
    combined = replace(
        newest,
        manifests=manifests,
        imports=ours.imports,
        fingerprint=None,
        inputs={},
    )
    return with_imported(store, combined, their_files)


def _only_adds(
    store: Store, start: TableVersion, side: TableVersion, added: Sequence[DataFile]
) -> bool:
    return (
        not (start.view or side.view)
        and side.partitioning == start.partitioning
        and _rows(files_beyond(store, start.manifests, side.manifests))
        <= _rows(filter(_is_joined, added))
        and (side.rows or 0) > (start.rows or 0)
        and all(file.batch for file in added)
    )


def _appended(
    start: TableVersion, old: set[str], side: TableVersion, added: Sequence[DataFile]
) -> list[DataFile]:
    """The files with the rows that a side added. None, if it has joined some with older rows."""
    own = [file for file in added if not _is_joined(file) or old.isdisjoint(_batches([file]))]
    growth = (side.rows or 0) - (start.rows or 0)
    return next((files for files in (own, list(added)) if _rows(files) == growth), [])


def _is_joined(file: DataFile) -> bool:
    return (file.batch or "").startswith(_JOINED)


def _batches(files: Iterable[DataFile]) -> set[str]:
    return {key[:_SHORT_ID] for file in files for key in (file.batch or "").split(_JOINED) if key}


def _rows(files: Iterable[DataFile]) -> int:
    return sum(file.rows for file in files)


def _has_evolved(store: Store, base: TableVersion, later: TableVersion) -> bool:
    """Whether field ids still mean the same columns, as they do not in a table that was made anew.

    `later` has all files of `base`, and one written in its layout proves the descent.
    """
    old, new = ({(n, c.name, c.type) for n, c in side.schema.fields} for side in (base, later))
    layout = base.schema.layout
    return old <= new or any(file.layout == layout for file in files_of(store, base.manifests))
