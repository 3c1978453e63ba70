"""Bauplan's format: models lie beside the project file, and are stored only if they ask to be."""

from pathlib import Path

from headrace.pipeline.nodes import Materialization
from headrace.project.formats.common.format import CommonFormat
from headrace.project.formats.common.layout import ACTION_FOLDERS, FolderLayout
from headrace.project.settings.config import Config


class BauplanFormat(CommonFormat):
    project_files = ("bauplan_project.yaml", "bauplan_project.yml")
    local_files = ("bauplan_local.toml",)
    layout = FolderLayout(folders=ACTION_FOLDERS)
    name_section = "project"

    def defaults(self, root: Path, file: str) -> Config:
        return Config(root, file, namespace="bauplan", writing=Materialization.NONE)


FORMAT = BauplanFormat()
