"""Finding a project's root, and having its format read the settings."""

from pathlib import Path

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import ProjectError, listed
from headrace.pipeline.request import RunRequest
from headrace.project.formats import formats_by_file, project_file_in
from headrace.project.settings.config import Config


def find_root(start: Path) -> Path | None:
    """The nearest folder with a project file, from `start` up."""
    folders, names = (start, *start.parents), formats_by_file()
    return next((f for f in folders if any((f / name).is_file() for name in names)), None)


def no_project(folder: Path) -> ProjectError:
    names = dict.fromkeys(each.project_files[0] for each in formats_by_file().values())
    return ProjectError(
        f"There is no project in {folder}: no {listed(names)}. Make one with "
        "`headrace init`, or name its folder with --project-dir."
    )


def load_config(root: Path, request: RunRequest, tracker: ReadTracker | None = None) -> Config:
    """Read the project file in `root`, or raise all that is wrong with it.

    A caller that caches its result passes one `tracker` here, to `load_project` and to the
    compiler, which record in it every file that they read.
    """
    tracker = tracker or ReadTracker()
    tracker.note(root, formats_by_file())
    if not (file := project_file_in(root)):
        if any(request.overrides):
            raise no_project(root)
        return Config(root)
    project_format = formats_by_file()[file]
    tracker.note(root, project_format.local_files)
    config = project_format.read_config(root, file, request, tracker)
    if request.threads is not None and not 1 <= request.threads <= 1024:
        raise ProjectError("--threads must be from 1 to 1024.")
    concurrency = request.threads or config.concurrency
    return replace(config, dag_file=project_format.dag_file, concurrency=concurrency)
