"""Headrace's own format. Its project file wins over another tool's in the same folder."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import Place, Problem, error_count
from headrace.project.formats.common.format import CommonFormat
from headrace.project.formats.common.layout import FolderLayout
from headrace.project.settings.config import Config

if TYPE_CHECKING:
    from headrace.project.project import Project


class HeadraceFormat(CommonFormat):
    project_files = ("headrace.toml",)
    local_files = ("headrace_local.toml",)
    precedence = 1
    layout = FolderLayout(warns_of_snapshots=True)

    def read_project(self, config: Config, tracker: ReadTracker) -> "Project":
        project = super().read_project(config, tracker)
        if not (error_count(project.problems) and (config.root / "dbt_project.yml").is_file()):
            return project
        advice = 'To run this folder as a dbt project, add the line format = "dbt".'
        hint = Problem(advice, Place(self.project_files[0]), "warning")
        return replace(project, problems=(*project.problems, hint))


FORMAT = HeadraceFormat()
