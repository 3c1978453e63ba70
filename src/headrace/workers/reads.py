"""The files, variables and packages that Python read as it ran.

The state of each is part of the function's fingerprint, so a change to any runs it again.
"""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from msgspec import Struct

from headrace.cache.dependencies import ReadTracker
from headrace.cache.stamps import Stamp, stamp
from headrace.core.secrets.digests import keyed_digest
from headrace.pipeline.code import Script
from headrace.pipeline.environment import Environment
from headrace.pipeline.fingerprint import digest
from headrace.workers.child.protocol import ReadKind, Touch

#: Files are compared by content up to this size, and beyond it by their stamps.
MAX_HASHED_BYTES = 64 * 2**20
ABSENT = "absent"
#: Headrace and Python make these in a project's folder as they go.
_GENERATED = {".headrace", "target", "__pycache__"}
#: A worker that handles tables loads these, where they are installed.
_TABLE_PACKAGES = ("pyarrow", "numpy", "pandas")
_DBT_LAKES = (".headrace-db-", ".headrace-target-")


class Read(Struct, frozen=True, array_like=True, omit_defaults=True):
    kind: ReadKind
    #: A path counts from the project's root if it lies within it.
    name: str
    #: Where a package is installed. None for Headrace's own environment.
    environment: Environment | None = None

    @property
    def is_of_path(self) -> bool:
        return self.kind in ("file", "folder", "status")

    @property
    def is_of_variables(self) -> bool:
        return self.kind in ("variable", "variables")

    @property
    def is_of_packages(self) -> bool:
        """Installed code, or the variables that hold a library's own settings."""
        return self.kind == "package" or (self.kind == "variables" and bool(self.name))


class Observation(Struct, frozen=True):
    read: Read
    #: A digest, keyed if it could reveal a secret. None if it cannot be fingerprinted.
    state: str | None
    #: A path's stamp when it was read.
    stamp: Stamp | None = None


def script_key(script: Script) -> str:
    return digest(script.digest, script.environment)


class Observer:
    """Finds the current state of what was read. It looks at each package only once."""

    def __init__(self) -> None:
        self._packages: dict[Read, str] = {}
        self._prefetched: set[Environment | None] = set()
        self._lock = threading.Lock()

    def prefetch(self, root: Path, environment: Environment | None) -> None:
        """Look at the packages that every job on tables reports, while the first one runs."""

        def look() -> None:
            for name in _TABLE_PACKAGES:
                self.now(root, Read("package", name, environment))

        if environment not in self._prefetched:
            self._prefetched.add(environment)
            threading.Thread(target=look).start()

    def now(self, root: Path, read: Read) -> Observation:
        if read.is_of_path:
            path = os.path.join(root, read.name)
            found = stamp(path)
            state = _path_state(read.kind, path)
            if state and os.path.islink(path):  # Code may ask where it points.
                state = keyed_digest(state, os.readlink(path))
            return Observation(read, state if stamp(path) == found else None, found)
        if read.is_of_variables:
            return Observation(read, _variables_state(read))
        from headrace.workers.packages import package_digest

        with self._lock:
            if read not in self._packages:
                self._packages[read] = digest(list(map(package_digest, _locations(read))))
            return Observation(read, self._packages[read])

    def of_touches(self, root: Path, script: Script, touches: list[Touch]) -> list[Observation]:
        """Called just after a job. A file that has changed since the job read it gets no state."""
        opened = {name for kind, name, _ in touches if kind == "file"}
        return [
            self._of_touch(root, script, touch)
            for touch in touches
            if touch[0] != "status" or touch[1] not in opened
        ]

    def _of_touch(self, root: Path, script: Script, touch: Touch) -> Observation:
        kind, name, first = touch
        if kind in ("file", "folder", "status") and Path(name).is_relative_to(root):
            name = str(Path(name).relative_to(root))
        if not name.isprintable():
            return Observation(Read(kind, ascii(name)), None)
        found = self.now(root, Read(kind, name, script.environment if kind == "package" else None))
        then = first and (first[0], first[1], first[2], first[3])
        # A folder's times change with its entries, which a look at its status does not show.
        is_same = found.stamp == then or (found.state == "folder" and then)
        return found if is_same else Observation(found.read, None, then)


class Observations:
    """What each function has read in one run, over all its calls."""

    def __init__(self) -> None:
        self.observer = Observer()
        self._found: defaultdict[str, set[Observation]] = defaultdict(set)
        self._lock = threading.Lock()

    def add(self, key: str, observations: Iterable[Observation]) -> None:
        with self._lock:
            self._found[key].update(observations)

    def of(self, keys: Iterable[str]) -> tuple[Observation, ...]:
        with self._lock:
            found = set().union(*(self._found.get(key, ()) for key in keys))
        return tuple(sorted(found, key=lambda each: (each.read.kind, each.read.name)))

    def take(self) -> dict[str, set[Observation]]:
        """All so far, by `script_key`, which are then forgotten."""
        with self._lock:
            found, self._found = self._found, defaultdict(set)
        return found


def note_paths(root: Path, observations: Iterable[Observation], tracker: ReadTracker) -> None:
    """Make a cached answer depend on the paths that were read."""
    from headrace.workers.packages import paths_in

    for each in set(observations):
        if each.read.kind == "package":
            tracker.note(root, (path for top in _locations(each.read) for path in paths_in(top)))
        elif each.read.is_of_path:
            tracker.note(root, [each.read.name])
            tracker.is_volatile |= stamp(os.path.join(root, each.read.name)) != each.stamp


def _locations(package: Read) -> list[str]:
    from headrace.workers.environments import package_folders

    paths = (folder / package.name for folder in package_folders(package.environment))
    return [str(path) for path in paths if path.exists()]


def _variables_state(read: Read) -> str:
    if read.kind == "variable":
        names = [read.name] if read.name in os.environ else []
    else:
        names = sorted(name for name in os.environ if name.startswith(read.name))
    return keyed_digest([(name, os.environ[name]) for name in names]) if names else ABSENT


def _path_state(kind: ReadKind, path: str) -> str | None:
    try:
        status = os.stat(path)
        if S_ISDIR(status.st_mode):
            if kind == "status":
                return "folder"
            names = (
                e.name + "/" * e.is_dir()
                for e in os.scandir(path)
                if e.name not in _GENERATED and not e.name.startswith(_DBT_LAKES)
            )
            return digest(ascii(sorted(names)))
        if kind == "status":
            return keyed_digest(status.st_size, status.st_mtime_ns, status.st_mode)
        if not S_ISREG(status.st_mode):
            return None
        if status.st_size > MAX_HASHED_BYTES:
            return digest(stamp(path))
        with open(path, "rb") as file:  # It may hold little more than a password.
            return keyed_digest(hashlib.file_digest(file, "sha256").hexdigest())
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except PermissionError:
        return "forbidden"
    except OSError:
        return None
