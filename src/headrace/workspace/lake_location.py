"""Where a project's lake is, if the user names none."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from headrace.workspace import git
from headrace.workspace.current_branch import CHECKOUT_FOLDER, make_checkout_folder

if TYPE_CHECKING:
    from headrace.lake.lake import Lake

LAKE_FOLDER = ".headrace"
#: In git's common directory, the folder for the lakes of worktrees and submodules.
_IN_GIT = "headrace"
#: A file in the project's checkout folder, which holds the path of such a lake.
_POINTER = "lake"


class Location(NamedTuple):
    lake: Path
    #: The folder of this working copy that it belongs to.
    home: Path


def locate(project: Path, name: str = LAKE_FOLDER) -> Location:
    """The nearest lake from a project up to its git root, else where a new one goes."""
    folders, copy = [project, *project.parents], git.working_copy(project)
    folders = folders[: folders.index(git.top_of(project) or project) + 1]
    own = [Location(folder / name, folder) for folder in folders]
    shared = [Location(at, f) for f in folders for at in _shared(copy, f, name)] if copy else []
    if found := next((each for each in (*own, *shared) if each.lake.is_dir()), None):
        return found
    if copy and copy.is_removable:
        return Location(_in_git(copy, project, name), project)
    return own[0]


def protect_lake(lake: "Lake") -> None:
    """Make sure that `git clean` and `git worktree remove` spare a lake and its data."""
    data = lake.location and lake.location.data
    for folder in (lake.address, data and "://" not in data and Path(data)):
        if isinstance(folder, Path) and folder.is_dir() and ".git" not in folder.parts:
            git.protect(folder, anywhere=folder.name.startswith(LAKE_FOLDER))
            git.lock_worktree(folder)


def remember(location: Location) -> None:
    """Write down where a lake outside its project is, so that the project can be moved."""
    lake, home = location
    copy = git.working_copy(home) if lake.parent != home else None
    if copy and _pointed(copy, home, lake.name) != lake:
        with suppress(OSError):
            place = os.fsencode(os.path.relpath(lake, copy.common))
            (make_checkout_folder(home) / _pointer(lake.name)).write_bytes(place)


def _shared(copy: git.WorkingCopy, folder: Path, name: str) -> list[Path]:
    """Where a folder's lake may be, so that all worktrees of a repository use the same."""
    places = [_pointed(copy, folder, name), _in_git(copy, folder, name)]
    if copy.git != copy.common and copy.common.name == ".git":
        places.insert(1, copy.common.parent / folder.relative_to(copy.top) / name)
    return [place for place in places if place]


def _in_git(copy: git.WorkingCopy, folder: Path, name: str) -> Path:
    return copy.common / _IN_GIT / folder.relative_to(copy.top) / name


def _pointer(name: str) -> str:
    return _POINTER + name.removeprefix(LAKE_FOLDER)


def _pointed(copy: git.WorkingCopy, folder: Path, name: str) -> Path | None:
    try:
        place = os.fsdecode((folder / CHECKOUT_FOLDER / _pointer(name)).read_bytes())
    except OSError:
        return None
    return Path(os.path.normpath(copy.common / place))
