"""One virtual environment for each declaration, built by uv and kept in the user's cache."""

import fcntl
import os
import re
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from headrace.cache.dependencies import ReadTracker
from headrace.core.addresses import user_cache
from headrace.core.errors import Cancelled, ModelError, Place, Problem
from headrace.core.secrets import credentials
from headrace.pipeline.environment import Environment
from headrace.pipeline.fingerprint import digest
from headrace.workers import SECRET_PREFIX

_READY = "ready"
#: Packages from before NumPy 2 do not say that they cannot use it, and PyArrow does not say that
#: it now needs it. Only importing them tells.
_PROBE = """
import importlib, importlib.util
for name in ("pyarrow", "pandas", "scipy.sparse", "sklearn"):
    if importlib.util.find_spec(name.partition(".")[0]):
        importlib.import_module(name)
"""
_BEFORE_NUMPY_2 = ("numpy<2", "pyarrow<26")

# Python 3.11 fills these in with no lock, so of two threads that ask first, one gets None.
sysconfig.get_config_vars()


def interpreter(environment: Environment | None) -> Path:
    return _folder(environment) / "bin" / "python" if environment else Path(sys.executable)


def child_environment() -> dict[str, str]:
    """This process's variables without the secrets: a function gets only those it asks for."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(SECRET_PREFIX) and name not in credentials.variables
    }


def packages(environment: Environment | None) -> str | None:
    """A digest of the interpreter and everything installed. None if it is not built yet."""
    if not environment:
        return digest(sys.version, _distributions(_search_path()))
    if not _is_ready(environment):
        return None
    folder = _folder(environment)
    version = (folder / _READY).read_text()
    return digest(version, _distributions(_site_packages(environment)))


def package_folders(environment: Environment | None) -> list[Path]:
    if environment:
        return _site_packages(environment)
    return [folder for folder in _search_path() if folder.name.endswith("-packages")]


def _search_path() -> list[Path]:
    folders = (sysconfig.get_path("purelib"), site.getusersitepackages(), *sys.path[1:])
    return list(dict.fromkeys(map(Path, folders)))


def installed() -> frozenset[str]:
    """The interpreter and packages of Headrace's own environment, as a new process finds them."""
    search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    folders = [*site.getsitepackages(), site.getusersitepackages(), *search_path]
    names = (name.rpartition(".")[0] for name in _distributions(list(map(Path, folders))))
    return frozenset([f"Python {sys.version.split()[0]}", *names])


def note_use(used: Iterable[Environment], tracker: ReadTracker) -> None:
    for environment in used:
        paths = [interpreter(environment), *_site_packages(environment)]
        tracker.note(Path(), (str(path.absolute()) for path in paths))


def prepare(declared: Mapping[Environment, Place], notify: Callable[[str], None]) -> None:
    """Build the environments that are missing, all at once."""
    missing = [environment for environment in declared if not _is_ready(environment)]
    if not missing:
        return
    builder = _EnvironmentBuilder(notify)
    problems: list[Problem] = []
    with ThreadPoolExecutor(min(len(missing), 8)) as threads:
        try:
            builds = [threads.submit(builder.build, environment) for environment in missing]
            for environment, build in zip(missing, builds, strict=True):
                try:
                    build.result()
                except ModelError as error:
                    problems += error.at(declared[environment])
        finally:
            builder.stop()
    if problems:
        raise ModelError(*problems)


def _folder(environment: Environment) -> Path:
    return user_cache() / "environments" / digest(_version(environment), environment.packages)


def _site_packages(environment: Environment) -> list[Path]:
    return list(_folder(environment).glob("lib/*/site-packages"))


def _version(environment: Environment) -> str:
    return environment.python or sysconfig.get_python_version()


def _is_ready(environment: Environment) -> bool:
    # The interpreter is a link, which dangles if that Python has been uninstalled.
    return (_folder(environment) / _READY).exists() and interpreter(environment).exists()


def _distributions(folders: list[Path]) -> list[str]:
    """Their names hold their versions. Headrace's own is part of every fingerprint anyway."""
    names = (name for folder in folders if folder.is_dir() for name in os.listdir(folder))
    return sorted({name for name in names if name.endswith((".dist-info", ".egg-info"))})


class _EnvironmentBuilder:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._running: set[subprocess.Popen[str]] = set()
        self._stopped = threading.Event()

    def build(self, environment: Environment) -> None:
        folder = _folder(environment)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            self._acquire(lock.fileno())
            if _is_ready(environment):
                return
            self._notify(f"Building an environment: {environment}")
            shutil.rmtree(folder, ignore_errors=True)
            self._create(folder, _version(environment))
            self._install(environment)
            settings = (folder / "pyvenv.cfg").read_text()
            (folder / _READY).write_text("".join(re.findall(r"version_info = (.*)", settings)))
            self._notify(f"Built an environment: {environment}")

    def stop(self) -> None:
        self._stopped.set()
        for process in list(self._running):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _acquire(self, lock: int) -> None:
        """Wait for another run that is building the same environment."""
        while True:
            try:
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if self._stopped.wait(0.05):
                    raise Cancelled("Cancelled.") from None

    def _install(self, environment: Environment) -> None:
        python = str(interpreter(environment))
        install = ["pip", "install", "--compile-bytecode", "--python", python, "--", "pyarrow"]
        if (result := self._uv(*install, *environment.packages)).returncode:
            raise ModelError(f"Cannot install {environment}:\n{result.stdout}")
        probe = [python, "-I", "-c", _PROBE]
        if self._call(probe).returncode:
            self._uv(*install, *environment.packages, *_BEFORE_NUMPY_2)
            if (result := self._call(probe)).returncode:
                reason = result.stdout.rpartition("\n")[2]
                raise ModelError(f"The packages of {environment} do not work together:\n{reason}")

    def _create(self, folder: Path, version: str) -> None:
        """From an interpreter that uv finds, else one of pyenv's, else one that uv downloads."""
        create = ["venv", "--no-project", str(folder), "--python"]
        if not self._uv(*create, version, "--no-python-downloads").returncode:
            return
        result = self._uv(*create, str(_from_pyenv(version) or version))
        if result.returncode:
            raise ModelError(
                f"Python {version} is not installed, and uv could not download it. Install it with "
                f"`uv python install {version}` or `pyenv install {version}`.\n{result.stdout}"
            )

    def _uv(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        from uv import find_uv_bin

        return self._call([find_uv_bin(), "--quiet", "--color", "never", *arguments])

    def _call(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        if self._stopped.is_set():
            raise Cancelled("Cancelled.")
        with subprocess.Popen(
            command,
            # Away from the project, whose own uv settings would make a shared environment differ.
            cwd="/",
            env=child_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            self._running.add(process)
            output, _ = process.communicate()
            self._running.discard(process)
        indented = "\n".join(f"  {line}" for line in output.strip().splitlines())
        return subprocess.CompletedProcess(command, process.returncode, indented)


def _from_pyenv(version: str) -> Path | None:
    """The newest matching version. uv sees only the one that pyenv has made current."""
    root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    found = {
        tuple(map(int, folder.name.split("."))): folder / "bin" / "python"
        for folder in root.glob("versions/*")
        if re.fullmatch(rf"{re.escape(version)}(\.\d+)*", folder.name)
    }
    return found[max(found)] if found else None
