"""What a client holds."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from headrace.core.results import Listener
from headrace.pipeline.request import RunRequest
from headrace.workspace.workspace import PathLike, Workspace

if TYPE_CHECKING:
    from headrace.workspace.open_lake import OpenLake


def _export(workspace: Workspace, opened: "OpenLake", commit: str) -> None:
    from headrace.runner.exports.declared import export_after_commit

    export_after_commit(workspace, opened, commit)


class ClientBase:
    """`Client` without its methods, which the other files of this folder define on it."""

    def __init__(
        self,
        project_dir: PathLike | None = None,
        *,
        lake: PathLike | None = None,
        target: str | None = None,
        variables: Mapping[str, Any] | None = None,
        defer_to: str | None = None,
        defer_sources_to: str | None = None,
        listener: Listener | None = None,
        profiles_dir: PathLike | None = None,
        threads: int | None = None,
        indirect_selection: str | None = None,
    ) -> None:
        """
        Args:
            project_dir: The project's folder. By default, the nearest from the current one up.
            lake: A folder or a postgresql:// address, in place of HEADRACE_LAKE, the project
                file's or `.headrace`.
            target: One of the project file's targets.
            variables: Values over those in the project's `[vars]`.
            defer_to: The target whose tables stand in for models that are not selected.
            defer_sources_to: The target whose managed sources are read.
            listener: Gets each event of a run, one at a time, from any thread.
            profiles_dir: The folder with a dbt project's profiles.yml.
            threads: How many nodes run at once, in place of the project's `concurrency`.
            indirect_selection: Which of a dbt project's tests come with the selected nodes.
        """
        settings = RunRequest(
            target=target,
            variables=variables or {},
            defer_to=defer_to,
            defer_sources_to=defer_sources_to,
            profiles_dir=os.path.abspath(profiles_dir) if profiles_dir else None,
            threads=threads,
            indirect_selection=indirect_selection,
        )
        found = Workspace.find(project_dir, lake, settings, listener or (lambda _: None))
        self._workspace = replace(found, after_commit=_export)

    @property
    def project_dir(self) -> Path:
        return self._workspace.project_dir

    @property
    def current_branch(self) -> str:
        """What a call reads and writes unless it names a ref. It is kept with the working copy."""
        return self._workspace.current_branch(self._workspace.config()).name
