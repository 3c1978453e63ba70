"""dbt's format. Every command imports this file, so Jinja is imported only within the methods."""

from pathlib import Path
from typing import TYPE_CHECKING

from headrace.cache.dependencies import ReadTracker
from headrace.pipeline.request import RunRequest
from headrace.project.formats.dbt.file_names import (
    LOCAL_FILE,
    PROFILES_FILE,
    PROJECT_FILE,
    SETTINGS_FILE,
)
from headrace.project.formats.interface import ProjectFormat
from headrace.project.settings.config import Config
from headrace.project.syntax.documents import read_document

if TYPE_CHECKING:
    from headrace.core.sql_text import SqlText
    from headrace.project.project import Project


class DbtFormat(ProjectFormat):
    project_files = (PROJECT_FILE,)
    local_files = (PROFILES_FILE, LOCAL_FILE)
    precedence = -1

    def is_chosen(self, root: Path) -> bool:
        has_settings = (root / SETTINGS_FILE).is_file()
        return has_settings and read_document(root, SETTINGS_FILE).get("format") == "dbt"

    def read_config(
        self, root: Path, file: str, request: RunRequest, tracker: ReadTracker
    ) -> Config:
        from headrace.project.formats.dbt.loading.config import read_config

        return read_config(root, file, request, tracker)

    def read_project(self, config: Config, tracker: ReadTracker) -> "Project":
        from headrace.project.formats.dbt.loading.reading import read_project

        return read_project(config, tracker)

    def render_again(self, root: Path, path: str, header: str) -> "SqlText | None":
        from headrace.project.formats.dbt.loading.edits import render_again

        return render_again(root, path, header)


FORMAT = DbtFormat()
