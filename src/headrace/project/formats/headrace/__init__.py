"""Headrace's own format. Its project file wins over another tool's in the same folder."""

from headrace.project.formats.common.format import CommonFormat
from headrace.project.formats.common.layout import FolderLayout


class HeadraceFormat(CommonFormat):
    project_files = ("headrace.toml",)
    local_files = ("headrace_local.toml",)
    precedence = 1
    layout = FolderLayout(plain_packages=("schemas", "constants"), warns_of_snapshots=True)


FORMAT = HeadraceFormat()
