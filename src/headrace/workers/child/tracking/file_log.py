"""The files and folders that a job touches, each as it was at the first touch."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from stat import S_ISDIR

import headrace
from headrace.cache.stamps import Stamp, stamp
from headrace.workers.child.modules import installed_folders
from headrace.workers.child.protocol import Job, ReadKind, Touch

#: Libraries read these to learn about the machine and its time zones, and to load native code.
_SYSTEM = (
    *("/dev/null/", "/dev/urandom/", "/dev/tty/", "/dev/shm/sem.", "/dev/fd/"),
    *("/proc/", "/sys/", "/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/System/"),
    *("/usr/share/zoneinfo/", "/usr/share/locale/", "/etc/ld.so.", "/etc/localtime/"),
    *("/etc/timezone/", "/etc/nsswitch.conf/", "/etc/passwd/"),
)
#: How this machine reaches the network. In a container, it differs at every start.
_NETWORK = (
    *("/etc/hosts/", "/etc/host.conf/", "/etc/resolv.conf/", "/etc/gai.conf/", "/etc/services/"),
    *("/etc/ssl/", "/etc/pki/", "/usr/share/ca-certificates/"),
)


@cache
def package_folders() -> tuple[str, ...]:
    return tuple(folder for folder in installed_folders() if folder.endswith("-packages/"))


@cache
def _untracked() -> tuple[str, ...]:
    own = (os.path.join(sys.base_prefix, "lib", ""), os.path.join(sys.prefix, "lib", ""))
    return (*_SYSTEM, *own, *installed_folders())


def package_at(path: str) -> str | None:
    """The entry of a folder of installed packages that a path lies in."""
    for folder in package_folders():
        if path.startswith(folder) and not path.startswith(os.path.join(headrace.__path__[0], "")):
            name = path[len(folder) :].partition("/")[0]
            return None if name.endswith(("-info", "__pycache__", ".libs")) else name
    return None


class FileLog:
    def __init__(self, job: Job) -> None:
        self._root = os.path.join(job["root"], "")
        self._touches: dict[tuple[ReadKind, str], Stamp | None] = {}
        #: Its own code, its arguments, and what it wrote before it read it.
        self._own = {self._root + path for path in job["sources"]}
        self._ignored = (*_untracked(), *(_NETWORK if job["internet_access"] else ()))
        self.expect(job)

    def expect(self, job: Job) -> None:
        request = job["request"]
        for table in request.get("tables", {}).values():
            self._own.update((table["path"], *table.get("shared", ())))
        self._output = request.get("output") or "\0"

    def opened(self, path: str, flags: int) -> None:
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._own.add(path)
        elif not flags & os.O_WRONLY:
            self.touched("file", path)

    def touched(self, kind: ReadKind, path: str) -> None:
        """`path` is absolute."""
        if "/../" not in path or path.startswith(_untracked()):  # It may pass through a link.
            path = os.path.normpath(path)
        if path.endswith("-shm"):  # SQLite's readers write to this index, which holds no rows.
            return
        if (kind, path) in self._touches or path in self._own or path.startswith(self._output):
            return
        if package := package_at(path):
            self._touches["package", package] = None
        elif self._is_tracked(kind, os.path.join(path, "")):
            if kind == "file" and _is_folder(path):
                kind = "folder"
            self._touches.setdefault((kind, path), stamp(path))

    def loaded(self, files: Iterable[str]) -> None:
        """The files of imported modules. Python may have opened only their compiled forms."""
        for file in files:
            self.touched("file", file)

    def touches(self) -> list[Touch]:
        return [(kind, name, found) for (kind, name), found in self._touches.items()]

    def _is_tracked(self, kind: ReadKind, path: str) -> bool:
        if "/__pycache__/" in path or path.startswith(installed_folders()):
            return False
        if kind == "status" and any(f.startswith(path) for f in (self._root, *_untracked())):
            return False  # Resolving a path looks at every folder above it.
        return path.startswith(self._root) or not path.startswith(self._ignored)


def _is_folder(path: str) -> bool:
    try:
        return S_ISDIR(os.stat(path).st_mode)
    except OSError:
        return False
