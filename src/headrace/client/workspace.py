"""Finding the project and the lake that a call is about."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from headrace.client.checkout import Checkout
from headrace.client.location import LAKE_FOLDER, locate, remember, secure
from headrace.client.values import NamespaceLike, RefLike
from headrace.client.visit import Visit
from headrace.core.addresses import Address, address_in
from headrace.core.errors import HeadraceError, LakeError, ProjectError
from headrace.core.results import Listener, Notice
from headrace.lake.lake import Lake, no_lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.project.settings.config import Choices, Config
from headrace.project.settings.project_file import find_root, load_config, no_project

PathLike = str | os.PathLike[str]


class Workspace:
    def __init__(
        self,
        project_dir: PathLike | None = None,
        *,
        lake: PathLike | None = None,
        target: str | None = None,
        variables: Mapping[str, Any] | None = None,
        defer_to: str | None = None,
        defer_sources_to: str | None = None,
        listener: Listener | None = None,
    ) -> None:
        """
        Args:
            project_dir: The project's folder. By default, the nearest from the current one up.
            lake: A folder or a postgresql:// address, in place of HEADRACE_LAKE, the project
                file's or `.headrace`.
            target: One of the project file's targets.
            variables: Values over those in the project's `[vars]`.
            defer_to: The target whose tables stand in for models that are not selected.
            defer_sources_to: The target whose managed sources are read.
            listener: Gets each event of a run, one at a time, from any thread.
        """
        named = lake or os.environ.get("HEADRACE_LAKE")
        try:
            here = Path.cwd()
            self.project_dir = Path(project_dir or find_root(here) or here).resolve()
            self._named_lake = address_in(named, here) if named else None
            if named and Path(named) == Path(LAKE_FOLDER) and not (here / LAKE_FOLDER).exists():
                lake, home = locate(here)  # That of a worktree lies elsewhere.
                self._named_lake = lake if home == here else self._named_lake
        except (OSError, RuntimeError, ValueError) as error:
            message = f"Cannot find the current folder, the project's or the lake's: {error}"
            raise ProjectError(message) from error
        self._fixed_checkout: Checkout | None = None
        self._choices = Choices(target, variables or {}, None, defer_to, defer_sources_to)
        self._listener: Listener = listener or (lambda _: None)

    def _notify(self, message: str) -> None:
        self._listener(Notice(message))

    def _config(self, needs_project: bool = False, namespace: str | None = None) -> Config:
        with file_errors(ProjectError):
            if not self.project_dir.is_dir():
                raise ProjectError(f"{self.project_dir} is not a folder. Check --project-dir.")
            config = load_config(self.project_dir, replace(self._choices, namespace=namespace))
        if needs_project and not config.file:
            raise no_project(self.project_dir)
        return config

    def _lake_address(self, config: Config) -> Address:
        return self._named_lake or config.lake or locate(config.root).lake

    @contextmanager
    def _lake(self, config: Config) -> Iterator[Lake | None]:
        """The lake, if there is one. Failures of the file system leave as LakeError."""
        with file_errors(), Lake.find(self._lake_address(config)) or nullcontext() as lake:
            if lake:
                lake.project = (config.identity, config.root)
            yield lake

    @contextmanager
    def _lake_for_writing(self, config: Config) -> Iterator[Lake]:
        address = self._lake_address(config)
        with file_errors():
            if isinstance(address, Path) and not Lake.exists(address) and Lake.create(address):
                self._notify(f"Created a lake at {address}")
        with self._lake(config) as lake:
            if not lake:
                raise self._no_lake(config)
            lake.check_writable()
            self._secure(config, lake)
            yield lake

    def _secure(self, config: Config, lake: Lake) -> None:
        """Keep git's housekeeping from the lake and the current branch."""
        secure(lake)
        self._checkout(config).secure()
        if not (self._named_lake or config.lake):
            remember(locate(config.root))

    def _no_lake(self, config: Config) -> LakeError:
        return no_lake(self._lake_address(config))

    @contextmanager
    def _reading(self, namespace: NamespaceLike = None) -> Iterator[Visit]:
        """The lake, which must exist."""
        config = self._config()
        with self._lake(config) as lake:
            if not lake:
                raise self._no_lake(config)
            yield self._visit(config, lake, namespace)

    @contextmanager
    def _editing(self, namespace: NamespaceLike = None, creates: bool = False) -> Iterator[Visit]:
        """The lake, for brief changes. No `gc` comes between what they read and what they write."""
        config = self._config()
        if not creates and not self._has_lake(config):
            raise self._no_lake(config)
        with self._lake_for_writing(config) as lake, lake.store.catalog.gate():
            yield self._visit(config, lake, namespace)

    @contextmanager
    def _working(self, namespace: NamespaceLike = None) -> Iterator[Visit]:
        """The lake, made if need be, for long work. `gc` leaves alone all that this may use."""
        config = self._config()
        with self._lake_for_writing(config) as lake, lake.leased(os.urandom(8).hex()):
            yield self._visit(config, lake, namespace)

    def _visit(self, config: Config, lake: Lake, namespace: NamespaceLike = None) -> Visit:
        return Visit(config, lake, self._checkout(config), namespace)

    def _has_lake(self, config: Config) -> bool:
        with file_errors():
            return Lake.exists(self._lake_address(config))

    def _checkout(self, config: Config) -> Checkout:
        """Projects that find one lake above them share a working copy."""
        if self._fixed_checkout:
            return self._fixed_checkout
        if not (named := self._named_lake or config.lake):
            return Checkout(locate(config.root).home, LAKE_FOLDER)
        name = os.path.relpath(named, config.root) if isinstance(named, Path) else str(named)
        return Checkout(config.root, name)

    def _start_of(self, config: Config, lake: Lake | None, branch: RefLike) -> Snapshot | None:
        return self._visit(config, lake).start_of(branch) if lake else None


@contextmanager
def file_errors(kind: type[HeadraceError] = LakeError) -> Iterator[None]:
    """Failures of the file system leave as errors of that kind."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise kind(f"{where}{error.strerror or error}.") from error
