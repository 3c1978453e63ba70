"""Storing the inputs that a table was built from, and reading them back."""

from collections.abc import Callable

from headrace.core.errors import LakeError
from headrace.core.names import TableName
from headrace.increments.state import Files, Glob, State
from headrace.lake.format.objects import Basis, FileList, Manifest, TableVersion
from headrace.lake.store import Store

#: A long list is stored in pieces, so that the next build shares all but the last.
_FILES_IN_A_PIECE = 128

#: Gives what is stored for a path, which may hold the value of an environment variable.
Conceal = Callable[[str], str]


def store_inputs(store: Store, state: State, conceal: Conceal) -> dict[str, tuple[str, ...]]:
    """The `Basis.inputs` for a state."""
    return {
        _key(name, conceal): tuple(map(store.add, _objects(source, conceal)))
        for name, source in state.items()
    }


def load_inputs(store: Store, basis: Basis, now: State, conceal: Conceal) -> State | None:
    """What the inputs of `now` were then, if they were read. None if the catalog has lost that."""
    before: dict[TableName | Glob, TableVersion | Files] = {}
    try:
        for name, source in now.items():
            if not (ids := basis.inputs.get(_key(name, conceal))):
                continue
            if isinstance(source, Files):
                before[name] = _joined(store.get_all(ids, FileList), source, conceal)
            else:
                before[name] = table = store.get(ids[0], TableVersion)
                store.get_all([each.id for each in table.manifests], Manifest)
    except LakeError:
        return None
    return before


def _key(name: TableName | Glob, conceal: Conceal) -> str:
    if isinstance(name, Glob):
        return f"files {name.folder or ''} {conceal(name.pattern)}"
    return f"table {name.key}"


def _objects(source: TableVersion | Files, conceal: Conceal) -> list[TableVersion | FileList]:
    if isinstance(source, TableVersion):
        return [source.bare]
    stamps = [(conceal(path), stamp) for path, stamp in source.stamps.items()]
    return [
        FileList(dict(stamps[start : start + _FILES_IN_A_PIECE]), source.spelling)
        for start in range(0, len(stamps), _FILES_IN_A_PIECE)
    ]


def _joined(pieces: list[FileList], now: Files, conceal: Conceal) -> Files:
    paths = {conceal(path): path for path in now.stamps}
    # The concealed path of a file that has gone stays unknown, which the slash shows.
    lost = "{}" if conceal is str else "{}/"
    stamps = {
        paths.get(key) or lost.format(key): each
        for piece in pieces
        for key, each in piece.stamps.items()
    }
    same = {path: new for path, new in now.stamps.items() if _is_same(stamps.get(path), new)}
    return Files(stamps | same, pieces[0].spelling)


def _is_same(old: tuple[int, str] | None, new: tuple[int, str]) -> bool:
    """By their bytes if both were hashed, so that a copy changes nothing. Else by their times."""
    if not old or old[0] != new[0]:
        return False
    (old_times, _, old_bytes), (new_times, _, new_bytes) = (s[1].partition("/") for s in (old, new))
    return old_bytes == new_bytes if old_bytes and new_bytes else old_times == new_times
