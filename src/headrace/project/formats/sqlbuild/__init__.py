"""SQLBuild's format: models lie only under `models/`, and `@name(` always calls a macro."""

from pathlib import Path

from headrace.project.formats.common.format import CommonFormat
from headrace.project.formats.common.layout import FolderLayout
from headrace.project.settings.config import Config


class SqlBuildFormat(CommonFormat):
    project_files = ("sqlbuild_project.toml",)
    local_files = ("sqlbuild_local.toml",)
    dag_file = "sqlbuild_dag.json"
    layout = FolderLayout(
        models_in_root=False,
        scope_markers=("macros", "constants", "_constants", "enums", "_enums"),
    )

    def defaults(self, root: Path, file: str) -> Config:
        return Config(
            root,
            file,
            statement_namespace="main",
            targets_override=True,
            strict_macros=True,
            casts_macros=False,
            moves_forward=True,
        )


FORMAT = SqlBuildFormat()
