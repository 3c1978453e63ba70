"""Finding a project and its lake, and opening that lake to read or to write."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import Struct

from headrace.cache.dependencies import ReadTracker
from headrace.core.addresses import Address, address_in
from headrace.core.errors import HeadraceError, LakeError, ProjectError
from headrace.core.results import Listener, Notice
from headrace.lake.versioning.ref_names import MAIN, ref_key
from headrace.pipeline.lake_info import NamespaceLike, RefLike
from headrace.pipeline.request import RunRequest
from headrace.project.root import find_root, load_config, no_project
from headrace.project.settings.config import Config
from headrace.workspace.current_branch import CurrentBranch
from headrace.workspace.git_branch import followed_branch
from headrace.workspace.lake_location import LAKE_FOLDER, locate, protect_lake, remember

if TYPE_CHECKING:  # A project with no lake yet is compiled without the lake's code.
    from headrace.lake.lake import Lake
    from headrace.lake.versioning.snapshot import Snapshot
    from headrace.workspace.open_lake import OpenLake

PathLike = str | os.PathLike[str]


class Workspace(Struct, frozen=True):
    """It holds nothing open: each call reads the project file and opens the lake afresh."""

    project_dir: Path
    #: The lake that the user named, in place of the project's.
    named_lake: Address | None
    #: What holds for all of a client's calls, such as the target and the variables.
    settings: RunRequest
    listener: Listener
    #: Another working copy's current branch, for a project that is built into that copy's lake.
    borrowed_branch: CurrentBranch | None = None
    #: Runs the project's exports, once `editing` or `working` has moved main to a commit.
    after_commit: Callable[[Workspace, OpenLake, str], None] | None = None

    @classmethod
    def find(
        cls,
        project_dir: PathLike | None,
        lake: PathLike | None,
        settings: RunRequest,
        listener: Listener,
    ) -> Self:
        """By default, the nearest project from the current folder up, and HEADRACE_LAKE."""
        named = lake or os.environ.get("HEADRACE_LAKE")
        try:
            here = Path.cwd()
            root = Path(project_dir or find_root(here) or here).resolve()
            address = address_in(named, here) if named else None
            if named and Path(named) == Path(LAKE_FOLDER) and not (here / LAKE_FOLDER).exists():
                found, home = locate(here)  # A git worktree's lake lies outside it.
                address = found if home == here else address
        except (OSError, RuntimeError, ValueError) as error:
            message = f"Cannot find the current folder, the project's or the lake's: {error}"
            raise ProjectError(message) from error
        return cls(root, address, settings, listener)

    def notify(self, message: str) -> None:
        self.listener(Notice(message))

    def config(
        self,
        request: RunRequest | None = None,
        *,
        needs_project: bool = False,
        tracker: ReadTracker | None = None,
    ) -> Config:
        """The project's settings. Outside a project, the defaults."""
        with file_errors(ProjectError):
            if not self.project_dir.is_dir():
                raise ProjectError(f"{self.project_dir} is not a folder. Check --project-dir.")
            config = load_config(self.project_dir, request or self.settings, tracker)
        if needs_project and not config.file:
            raise no_project(self.project_dir)
        return config

    def lake_address(self, config: Config) -> Address:
        return self.named_lake or config.lake or locate(config.root, config.lake_folder).lake

    @contextmanager
    def lake(self, config: Config) -> Iterator[Lake | None]:
        """The lake, or None if there is none yet. An OSError is raised as a LakeError."""
        with file_errors(), _open(self.lake_address(config)) or nullcontext() as lake:
            if lake:
                lake.project = (config.identity, config.root)
            yield lake

    @contextmanager
    def lake_for_writing(self, config: Config) -> Iterator[Lake]:
        """The lake, which is created if it is a folder that does not exist yet."""
        from headrace.lake.lake import Lake

        address = self.lake_address(config)
        with file_errors():
            if isinstance(address, Path) and not Lake.exists(address) and Lake.create(address):
                self.notify(f"Created a lake at {address}")
        with self.lake(config) as lake:
            if not lake:
                raise self.no_lake(config)
            lake.check_writable()
            self.protect_from_git(config, lake)
            yield lake

    def protect_from_git(self, config: Config, lake: Lake) -> None:
        """Make sure that `git clean` and the like spare the lake and the current branch."""
        protect_lake(lake)
        self.current_branch(config).protect_from_git()
        if not (self.named_lake or config.lake):
            remember(locate(config.root, config.lake_folder))

    def no_lake(self, config: Config) -> LakeError:
        from headrace.lake.lake import no_lake

        return no_lake(self.lake_address(config))

    @contextmanager
    def reading(self, namespace: NamespaceLike = None) -> Iterator[OpenLake]:
        """The lake, which must exist."""
        config = self.config()
        with self.lake(config) as lake:
            if not lake:
                raise self.no_lake(config)
            yield self.opened(config, lake, namespace)

    @contextmanager
    def editing(self, namespace: NamespaceLike = None, creates: bool = False) -> Iterator[OpenLake]:
        """The lake, for a brief change. `gc` waits until it is done."""
        config = self.config()
        if not creates and not self.has_lake(config):
            raise self.no_lake(config)
        with self._committing(config) as lake, lake.store.catalog.gate():
            yield self.opened(config, lake, namespace)

    @contextmanager
    def working(self, namespace: NamespaceLike = None) -> Iterator[OpenLake]:
        """The lake, for long work. `gc` may run meanwhile, and spares all that it may use."""
        config = self.config()
        with self._committing(config) as lake, lake.leased(os.urandom(8).hex()):
            yield self.opened(config, lake, namespace)

    @contextmanager
    def _committing(self, config: Config) -> Iterator[Lake]:
        from headrace.lake.versioning.refs import existing

        with self.lake_for_writing(config) as lake:
            before = existing(lake.store, MAIN).id if config.exports else None
            yield lake
            if before and self.after_commit and (tip := existing(lake.store, MAIN).id) != before:
                self.after_commit(self, self.opened(config, lake), tip)

    def opened(self, config: Config, lake: Lake, namespace: NamespaceLike = None) -> OpenLake:
        from headrace.workspace.open_lake import OpenLake

        return OpenLake(config, lake, self.current_branch(config), namespace)

    def has_lake(self, config: Config) -> bool:
        from headrace.lake.lake import Lake

        with file_errors():
            return Lake.exists(self.lake_address(config))

    def current_branch(self, config: Config) -> CurrentBranch:
        """Projects that use the same lake in a folder above them share their current branch."""
        if self.borrowed_branch:
            return self.borrowed_branch
        from_git = None
        if trunk := config.branch_from_git:
            from_git = followed_branch(config.root, None if trunk is True else trunk)
        if not (named := self.named_lake or config.lake):
            home = locate(config.root, config.lake_folder).home
            return CurrentBranch(home, config.lake_folder, from_git)
        name = os.path.relpath(named, config.root) if isinstance(named, Path) else str(named)
        return CurrentBranch(config.root, name, from_git)

    def branch_name(self, config: Config, branch: str | None) -> str:
        """The name, checked. By default, the current branch's."""
        name = self.current_branch(config).name if branch is None else branch
        ref_key("branch", name)
        return name

    def start_of(self, config: Config, lake: Lake | None, branch: RefLike) -> Snapshot | None:
        """The commit that a build on a branch starts from. None if there is no lake yet."""
        return self.opened(config, lake).start_of(branch) if lake else None


def _open(address: Address) -> Lake | None:
    if isinstance(address, Path) and not address.exists():
        return None
    from headrace.lake.lake import Lake

    return Lake.find(address)


@contextmanager
def file_errors(kind: type[HeadraceError] = LakeError) -> Iterator[None]:
    """Raise an OSError as an error of that kind."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise kind(f"{where}{error.strerror or error}.") from error
