"""dbt's format. Every command imports this file, so Jinja is imported only within the methods."""

from pathlib import Path
from typing import TYPE_CHECKING

from headrace.cache.dependencies import ReadTracker
from headrace.pipeline.request import RunRequest
from headrace.project.formats.interface import ProjectFormat
from headrace.project.settings.config import Config

if TYPE_CHECKING:
    from headrace.project.project import Project


class DbtFormat(ProjectFormat):
    project_files = ("dbt_project.yml",)
    local_files = ("profiles.yml",)
    precedence = -1

    def read_config(
        self, root: Path, file: str, request: RunRequest, tracker: ReadTracker
    ) -> Config:
        from headrace.project.formats.dbt.loading.config import read_config

        return read_config(root, file, request, tracker)

    def read_project(self, config: Config, tracker: ReadTracker) -> "Project":
        from headrace.project.formats.dbt.loading.project import read_project

        return read_project(config, tracker)


FORMAT = DbtFormat()
