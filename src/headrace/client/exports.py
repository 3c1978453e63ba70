"""Exporting tables to databases and files."""

import os
from pathlib import Path

from headrace.client.arguments import Names, names_in
from headrace.client.base import ClientBase
from headrace.core.errors import ProjectError
from headrace.pipeline.exports import Destination, Exported, FolderFormat
from headrace.pipeline.lake_info import RefLike
from headrace.runner.exports.progress import note_progress
from headrace.workspace.workspace import PathLike


def export(
    self: ClientBase,
    tables: Names,
    to: PathLike,
    *,
    ref: RefLike = None,
    exclude: Names = (),
    format: FolderFormat | None = None,
    replace: bool = False,
) -> Exported:
    """Write tables to a destination, whose readers see all the old tables or all the new ones.

    Args:
        tables: Names, or selectors such as `marts.*` and `tag:daily`.
        to: A postgresql:// address, a .duckdb, .sqlite or .xlsx file, or a folder.
        ref: What to export. By default, the current branch.
        exclude: Selectors of what to leave out.
        format: That of the files in a folder. By default, Parquet.
        replace: Also overwrite tables and files that Headrace did not make.
    """
    from headrace.runner.exports.send import Exporter

    destination = Destination.parse(os.fspath(to), Path.cwd(), format)
    with self._workspace.reading() as opened:
        note_progress(opened.config, None)  # It may be the destination of a declared export.
        exporter = Exporter(self._workspace, opened, replace=replace)
        return exporter.export(names_in(tables), names_in(exclude), destination, ref)


def run_exports(self: ClientBase, *, replace: bool = False) -> list[Exported]:
    """Check each `[exports.NAME]` of the project file against main, and send what differs."""
    from headrace.runner.exports.declared import export_all

    with self._workspace.reading() as opened:
        if not opened.config.exports:
            raise ProjectError(
                "The project declares no [exports.NAME]. Name tables and a destination, as in "
                "`headrace export orders --to shop.duckdb`."
            )
        return export_all(self._workspace, opened, replace)
