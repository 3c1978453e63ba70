"""The base of the formats that differ only in their project file, layout and defaults."""

from pathlib import Path
from typing import TYPE_CHECKING

from headrace.cache.dependencies import ReadTracker
from headrace.pipeline.request import RunRequest
from headrace.project.formats.common.layout import FolderLayout
from headrace.project.formats.common.settings import read_settings
from headrace.project.formats.interface import ProjectFormat
from headrace.project.settings.config import Config

if TYPE_CHECKING:
    from headrace.project.project import Project


class CommonFormat(ProjectFormat):
    layout = FolderLayout()
    #: The section of the project file that has the project's name, if it is not at the top.
    name_section: str | None = None

    def defaults(self, root: Path, file: str) -> Config:
        """The settings of a project whose project file is empty."""
        return Config(root, file)

    def read_config(
        self, root: Path, file: str, request: RunRequest, tracker: ReadTracker
    ) -> Config:
        [local_file] = self.local_files
        return read_settings(self.defaults(root, file), local_file, self.name_section, request)

    def read_project(self, config: Config, tracker: ReadTracker) -> "Project":
        from headrace.project.formats.common.declarations import read_declarations

        return read_declarations(config, self.layout, tracker)
