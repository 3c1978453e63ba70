"""Telling that files have not changed, without reading them."""

import os
from stat import S_ISDIR

#: Size, inode, and the times of the last changes to content and to anything, in nanoseconds.
Stamp = tuple[int, int, int, int]

#: File systems take the time from a clock that ticks this seldom, at worst.
_TICK, _TICK_OF_WHOLE_SECONDS = 20 * 10**6, 2 * 10**9


def stamp(path: str) -> Stamp | None:
    try:
        return _of(os.stat(path))
    except OSError:
        return None


def is_settled(found: Stamp, since: int) -> bool:
    """Whether a file was last changed a clock tick before `since`, so any later change shows."""
    changed = found[3]
    return changed + (_TICK if changed % 10**9 else _TICK_OF_WHOLE_SECONDS) < since


def entries(folder: str) -> list[str]:
    """The names in a folder, less hidden files, in order. Those of folders end in a slash."""
    try:
        with os.scandir(folder) as found:
            names = [f"{entry.name}/" if entry.is_dir() else entry.name for entry in found]
            return sorted([name for name in names if name[0] != "." or name[-1] == "/"])
    except OSError:
        return []


def stamps_of(root: str, pattern: str) -> dict[str, Stamp]:
    """The stamps of the files that DuckDB reads for a path or a glob, in order of name."""
    import glob

    def matches(of: str) -> list[str]:
        if not glob.has_magic(of):
            return [of] if of else []
        folder, names = os.path.split(of)
        if glob.has_magic(folder) or not glob.has_magic(names) or names == "**":
            return glob.glob(of, root_dir=root, recursive=True, include_hidden=True)
        # Half of glob's time would go on putting the folder before each name.
        prefix, within = os.path.join(folder, ""), os.path.join(root, folder)
        return [prefix + name for name in glob.glob(names, root_dir=within, include_hidden=True)]

    found, base = {}, os.path.join(root, "")
    pending = matches(os.path.expanduser(pattern))
    given = set(pending)
    while pending:
        name = pending.pop()
        try:
            status = os.stat(name if name.startswith("/") else base + name)
        except OSError:
            continue
        if not S_ISDIR(status.st_mode):
            found[name] = _of(status)
        elif name in given:
            given.remove(name)
            pending += set(matches(os.path.join(glob.escape(name), "**"))) - given
    return dict(sorted(found.items()))


def _of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
