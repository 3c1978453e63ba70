"""What Headrace asks of a project format."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.cache.dependencies import ReadTracker
from headrace.pipeline.request import RunRequest
from headrace.project.settings.config import DAG_FILE, Config

if TYPE_CHECKING:
    from headrace.core.sql_text import SqlText
    from headrace.project.project import Project


class ProjectFormat(ABC):
    """Reads a folder into a `Config` and a `Project`, which is all that later stages see."""

    #: A file with one of these names makes its folder the root of a project.
    project_files: tuple[str, ...]
    #: The other files in the root that `read_config` may read.
    local_files: tuple[str, ...] = ()
    #: If a folder has the project files of several formats, the highest wins. A tie is an error.
    precedence = 0
    #: The name of the DAG artifact under `target/`.
    dag_file = DAG_FILE

    def is_chosen(self, root: Path) -> bool:
        """Whether a folder with several project files asks for this format, over precedence."""
        return False

    @abstractmethod
    def read_config(
        self, root: Path, file: str, request: RunRequest, tracker: ReadTracker
    ) -> Config:
        """Read the settings, or raise a ProjectError with all that is wrong with them.

        Every command calls this, so it must be quick. A subclass of `Config` can carry more to
        `read_project`. Files other than `project_files` and `local_files` go into `tracker`.
        """

    @abstractmethod
    def read_project(self, config: Config, tracker: ReadTracker) -> "Project":
        """Find the project's files, and declare its nodes and checks.

        Mistakes go into `Project.problems`, so that all are reported together. A compile or a build
        is skipped while all in `tracker` is unchanged, so give it each file and folder before
        reading it. Read environment variables through `config.variables`.
        """

    def render_again(self, root: Path, path: str, header: str) -> "SqlText | None":
        """The SQL of an edited file of `Project.template_headers`. None if more has changed."""
        return None
