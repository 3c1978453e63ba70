"""What only a dbt project has: packages to install, and a DuckDB file to move in from."""

from pathlib import Path
from typing import TYPE_CHECKING

from headrace.client.arguments import Names, as_request
from headrace.client.base import ClientBase
from headrace.core.errors import ProjectError
from headrace.pipeline.lake_info import RefLike
from headrace.project.formats.dbt.file_names import PROJECT_FILE
from headrace.workspace.workspace import PathLike, file_errors

if TYPE_CHECKING:
    from headrace.project.formats.dbt.settings.installation import InstalledPackage
    from headrace.runner.move_in import MovedIn


def deps(self: ClientBase) -> "list[InstalledPackage]":
    """Install the git and local packages that a dbt project lists. It needs no profile."""
    from headrace.project.formats.dbt.settings.installation import install_packages

    if not (self.project_dir / PROJECT_FILE).is_file():
        raise ProjectError(
            f"Only a dbt project has packages, and {self.project_dir} has no {PROJECT_FILE}. "
            "A Python model declares its own with @headrace.python."
        )
    with file_errors(ProjectError):
        return install_packages(self.project_dir, dict(self._workspace.settings.variables))


def move_in(
    self: ClientBase,
    file: PathLike | None = None,
    *,
    branch: RefLike = None,
    discard: Names = (),
    memory_limit: str | None = None,
) -> "MovedIn":
    """Copy the tables of a DuckDB file in one commit. Models go on from their tables' rows.

    Args:
        file: By default, the one that the dbt project's target names. It is only read.
        discard: Tables that the file's may replace, though only the lake holds their rows.
        memory_limit: For DuckDB, such as "2GB".
    """
    from headrace.runner.move_in import move_in

    request = as_request(
        self, parameters=None, branch=branch, discard=discard, memory_limit=memory_limit
    )
    return move_in(self._workspace, request, Path(file) if file else None)
