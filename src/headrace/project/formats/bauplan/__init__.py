"""Bauplan's format: models lie beside the project file, and are stored only if they ask to be."""

from pathlib import Path

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.pipeline.policies import Materialization, Severity
from headrace.pipeline.request import RunRequest
from headrace.project.formats.common.format import CommonFormat
from headrace.project.formats.common.layout import ACTION_FOLDERS, FolderLayout
from headrace.project.formats.common.settings import read_settings
from headrace.project.settings.config import Config
from headrace.project.syntax.options import Reader


class BauplanFormat(CommonFormat):
    project_files = ("bauplan_project.yaml", "bauplan_project.yml")
    local_files = ("bauplan_local.toml",)
    layout = FolderLayout(folders=ACTION_FOLDERS)
    name_section = "project"

    def defaults(self, root: Path, file: str) -> Config:
        return Config(
            root, file, namespace="bauplan", writing=Materialization.NONE, lenient_columns=True
        )

    def read_config(
        self, root: Path, file: str, request: RunRequest, tracker: ReadTracker
    ) -> Config:
        severity: Severity = "error"

        def read_own(top: Reader) -> None:
            nonlocal severity
            severity = top.take("expectation_severity", Severity) or severity
            _flatten_python(top.section("defaults"))

        [local_file], base = self.local_files, self.defaults(root, file)
        config = read_settings(base, local_file, self.name_section, request, read_own)
        return replace(config, expectation_severity=severity)


def _flatten_python(defaults: Reader) -> None:
    """Respell `python: {version, pip}` as the common `python_version` and `pip`."""
    python = defaults.section("python")
    for key, common in (("version", "python_version"), ("pip", "pip")):
        if (value := python.raw(key)) is not None:
            defaults.options.put_once(common, value, python.place(key))
    python.finish()
    defaults.options.pop("python", None)


FORMAT = BauplanFormat()
