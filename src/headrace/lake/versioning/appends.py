"""Plain appends, which never read their table, so that those of two writers can be combined."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from headrace.lake.format.objects import DataFile, Names, TableVersion
from headrace.lake.manifests import files_beyond, files_of, with_files
from headrace.lake.store import Store

_DIGESTS_IN_A_PIECE = 128


class Clash(Exception):
    """Why two changes to a table cannot both be kept."""


def imported(store: Store, version: TableVersion) -> set[str]:
    """The digests of the files whose rows a table holds."""
    return {name for piece in store.get_all(version.imports, Names) for name in piece.names}


def with_imported(store: Store, version: TableVersion, digests: Collection[str]) -> TableVersion:
    pieces, tail = list(version.imports), sorted(digests)
    if pieces and len(last := store.get(pieces[-1], Names).names) < _DIGESTS_IN_A_PIECE:
        pieces, tail = pieces[:-1], [*last, *tail]
    return replace(version, imports=(*pieces, store.add(Names(tuple(tail))))) if tail else version


def combine_appends(
    store: Store, base: TableVersion | None, ours: TableVersion, theirs: TableVersion
) -> TableVersion:
    """A table with the rows that both sides added to `base`. Raises Clash if they did more."""
    start = base or TableVersion(ours.schema, partitioning=ours.partitioning)
    added = [files_beyond(store, side.manifests, start.manifests) for side in (ours, theirs)]
    if not all(map(partial(_only_adds, store, start), (ours, theirs), added)):
        why = "changed on both sides" if base else "created on both sides"
        is_compacted = {ours.compacted, theirs.compacted} - {start.compacted, None}
        raise Clash(f"{why}, and compacted" if is_compacted else why)
    if ours.owner != theirs.owner:
        raise Clash("has another owner on each side")
    layouts = {side.schema.layout for side in (ours, theirs)} - {start.schema.layout}
    newest = ours if ours.schema.layout in layouts else theirs
    if len(layouts) > 1 or (layouts and not (base and _has_evolved(store, base, newest))):
        raise Clash("has other columns on each side")
    had = imported(store, start)
    our_files, their_files = (imported(store, side) - had for side in (ours, theirs))
    if our_files & their_files or {f.batch for f in added[0]} & {f.batch for f in added[1]}:
        raise Clash("got the same rows on both sides")
    combined = replace(
        newest,
        manifests=with_files(store, ours.manifests, added[1]),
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
        and not files_beyond(store, start.manifests, side.manifests)
        and bool(added)
        and all(file.batch for file in added)
    )


def _has_evolved(store: Store, base: TableVersion, later: TableVersion) -> bool:
    """Whether field ids still mean the same columns, as they do not in a table that was made anew.

    `later` has all files of `base`, and one written in its layout proves the descent.
    """
    old, new = ({(n, c.name, c.type) for n, c in side.schema.fields} for side in (base, later))
    layout = base.schema.layout
    return old <= new or any(file.layout == layout for file in files_of(store, base.manifests))
