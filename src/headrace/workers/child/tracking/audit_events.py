"""Blocking the network, and recording what a function uses besides its arguments."""

import _posixsubprocess
import builtins
import gc
import importlib
import os
import sys
from importlib.machinery import SourceFileLoader
from itertools import takewhile
from socket import AF_UNIX
from time import time
from types import FrameType
from typing import Any

from headrace.core.volatility import Cause
from headrace.workers.child import libraries
from headrace.workers.child.modules import installed_folders
from headrace.workers.child.protocol import Job, ReadKind, Touch
from headrace.workers.child.tracking import clock_and_random, native_random, syscalls
from headrace.workers.child.tracking.file_log import FileLog, package_at, package_folders
from headrace.workers.child.tracking.patching import before

_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname"}
_NETWORK = {"socket.connect", "socket.sendto", *_LOOKUPS}
_PROCESSES = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.fork"}
_FILES = {"open", "os.listdir", "os.scandir", "sqlite3.connect"}
_WATCHED = _NETWORK | _PROCESSES | _FILES
#: They start programs to count the processors and to find the C library.
_MACHINE_PROBES = {"joblib.externals.loky.backend.context", "threadpoolctl", "platform"}
#: They look through all environment variables for proxies and certificates.
_HTTP_CLIENTS = {"urllib.request", "requests.sessions", "requests.utils", "ssl"}
_NATIVE_READERS = {"duckdb", "polars", "h5py", "netCDF4", "pyogrio", "deltalake"} | {
    f"pyarrow.{name}" for name in ("parquet", "csv", "json", "orc", "feather", "dataset", "fs")
}


class NetworkBlocked(RuntimeError):
    """Not an OSError, which libraries would take for a passing fault and retry."""


class Preloaded:
    """What a worker has imported before it forks.

    It is listed once in the worker, as a fork would copy every page of memory that it looked at.
    """

    def __init__(self) -> None:
        self.randomness = clock_and_random.Randomness()
        #: The module that was imported last.
        self.newest = ""
        #: A file of each installed package that is loaded.
        self.files: list[str] = []
        #: The modules of known libraries that the last job had to import itself.
        self.wanted: list[str] = []

    def refresh(self) -> None:
        if self.newest != (newest := next(reversed(sys.modules))):
            files = (_file_of(name) for name in list(sys.modules) if "." not in name)
            self.newest, self.files = newest, [f for f in files if f and package_at(f)]
            gc.freeze()  # Or a collection in the fork would look at every page.


class Tracker:
    """Records what this process's one function uses. Its hooks cannot be removed again."""

    def __init__(self, job: Job, preloaded: Preloaded, kernel_sees_files: bool) -> None:
        self.blocked: NetworkBlocked | None = None
        self.log = FileLog(job)
        self._job, self._preloaded, self._randomness = job, preloaded, preloaded.randomness
        self._causes: set[Cause] = set()
        self._variables: set[tuple[ReadKind, str]] = set()
        self._logs_files = is_reusable(job) and not kernel_sees_files
        self._randomness.begin()
        sys.addaudithook(self._on_event)
        if is_reusable(job):
            clock_and_random.watch_clock(self._causes)
            native_random.watch(self._causes)
            self._watch_variables()
            before(_posixsubprocess, "fork_exec", self._started)
            _keep_bytecode_current()
            if kernel_sees_files:
                _mute_module_search()
            else:
                self._watch_python_files()

    def causes(self) -> set[Cause]:
        return self._causes | ({Cause.UNSEEDED} if self._randomness.was_used else set())

    def new_modules(self) -> list[str]:
        return list(takewhile(self._preloaded.newest.__ne__, reversed(sys.modules)))

    def touches(self) -> list[Touch]:
        logs_files, self._logs_files = self._logs_files, False
        new, variables = self.new_modules(), set(self._variables)
        files = [file for name in new if (file := _file_of(name))]
        with syscalls.muted():
            self.log.loaded([*files, *self._preloaded.files])
            if any(not f.startswith((*installed_folders(), self._job["root"])) for f in files):
                variables.add(("variable", "PYTHONPATH"))
                self.log.loaded(_path_files())
        self._logs_files = logs_files
        prefixes = tuple(
            p for name, of in libraries.KNOWN.items() if name in sys.modules for p in of
        )
        variables = {each for each in variables if not each[1].startswith(prefixes)}
        variables.update(("variables", prefix) for prefix in prefixes)
        return [*self.log.touches(), *((kind, name, None) for kind, name in variables)]

    def _watch_variables(self) -> None:
        def note(caller: FrameType, kind: ReadKind, name: str) -> None:
            if (kind, name) not in self._variables and not (
                libraries.is_starting_up(caller)
                or _is_probe(caller)
                or (self._job["internet_access"] and _is_within(caller, _HTTP_CLIENTS))
            ):
                self._variables.add((kind, name))

        environment = type(os.environ)
        before(environment, "__getitem__", lambda at, _, n: note(at, "variable", os.fsdecode(n)))
        for scan in ("__iter__", "__len__", "__repr__"):
            before(environment, scan, lambda at, _: note(at, "variables", ""))

    def _watch_python_files(self) -> None:
        """Where the kernel does not tell of files, Python tells of those that it opens itself."""

        def looked_at(caller: FrameType, path: object, *_: object, **__: object) -> None:
            if libraries.package_of(caller) != "headrace":
                self._touched(caller, "status", path)

        def imported(caller: FrameType, name: str, *rest: Any, **_: object) -> None:
            names = {name, *(f"{name}.{part}" for part in (rest[2:] and rest[2]) or ())}
            is_foreign = libraries.package_of(caller) not in (*libraries.KNOWN, "headrace")
            path = os.path.relpath(caller.f_code.co_filename, self._job["root"])
            if is_foreign and names & _NATIVE_READERS and path not in self._job["sources"]:
                self._causes.add(Cause.NATIVE_FILES)

        for name in ("stat", "lstat", "access", "readlink"):
            before(os, name, looked_at)
        before(builtins, "__import__", imported)

    def _touched(self, caller: FrameType, kind: ReadKind, path: Any, flags: int = 0) -> None:
        is_import = caller.f_code.co_filename.startswith("<frozen importlib")
        if self._logs_files and not is_import and not isinstance(path, int) and path != ":memory:":
            path = os.path.join(os.getcwd(), os.fsdecode(path or "."))
            self.log.opened(path, flags) if kind == "file" else self.log.touched(kind, path)

    def _started(self, caller: FrameType, *_: object) -> None:
        if not libraries.is_starting_up(caller) and not _is_probe(caller):
            self._causes.add(Cause.PROGRAM)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _WATCHED:
            return
        if event in _NETWORK:
            self._causes.add(Cause.NETWORK)
            is_remote = event in _LOOKUPS or arguments[0].family != AF_UNIX
            if is_remote and not self._job["internet_access"]:
                self.blocked = NetworkBlocked(
                    "It tried to use the network. To allow that, pass internet_access=True to "
                    "its decorator."
                )
                raise self.blocked
        elif event in _PROCESSES:
            self._started(sys._getframe(1))
        elif self._logs_files:
            if event == "sqlite3.connect":  # Rows may wait in its write-ahead log.
                path = os.fsdecode(arguments[0]).removeprefix("file:").partition("?")[0]
                for each in (path, f"{path}-wal") if path not in ("", ":memory:") else ():
                    self._touched(sys._getframe(1), "file", each)
            else:
                flags = arguments[2] if event == "open" else 0
                self._touched(sys._getframe(1), "file", arguments[0], flags)


def is_reusable(job: Job) -> bool:
    return job["request"]["kind"] not in ("describe", "action")


def _is_probe(frame: FrameType) -> bool:
    return _is_within(frame, _MACHINE_PROBES)


def _is_within(frame: FrameType, modules: set[str]) -> bool:
    return any(f.f_globals.get("__name__") in modules for f in libraries.callers(frame))


def _file_of(module: str) -> str | None:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return os.path.abspath(file) if isinstance(file, str) else None


def _path_files() -> list[str]:
    """They say where an editable package lies."""
    folders = filter(os.path.isdir, package_folders())
    return [folder + n for folder in folders for n in os.listdir(folder) if n.endswith(".pth")]


def _mute_module_search() -> None:
    """Python lists the project's folders for each import, which a new file does not affect."""
    machinery = vars(importlib)["_bootstrap"]
    machinery._find_spec = syscalls.muted()(machinery._find_spec)


def _keep_bytecode_current() -> None:
    """Python misses an edit that keeps a file's size and second, so a new file is not cached."""
    loader: Any = SourceFileLoader
    cache = loader._cache_bytecode

    def cache_if_settled(self: Any, source: str, *rest: object) -> None:
        if self.path_stats(source)["mtime"] < time() - 2:
            cache(self, source, *rest)

    loader._cache_bytecode = cache_if_settled
