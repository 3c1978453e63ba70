"""The resource that runs the `headrace` command."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dagster import (
    AssetCheckExecutionContext,
    AssetExecutionContext,
    ConfigurableResource,
    OpExecutionContext,
    get_dagster_logger,
)

from headrace.integrations.dagster.invocation import HeadraceCliInvocation
from headrace.integrations.dagster.process import run
from headrace.integrations.dagster.project import COMMAND, HeadraceProject, PathLike
from headrace.integrations.dagster.subset import Subset

Context = AssetExecutionContext | AssetCheckExecutionContext | OpExecutionContext


class HeadraceCliResource(ConfigurableResource):  # type: ignore[type-arg]
    """Runs commands in a project. `sqb_command` is another name for `command`."""

    project_dir: str
    #: By default, the Headrace of the Python that runs the step.
    command: list[str] | None = None
    #: An artifact to read in place of the one that the assets were made from.
    dag_path: str | None = None
    target_path: str = "target"

    def __init__(
        self,
        project_dir: PathLike | HeadraceProject,
        command: Sequence[str] | None = None,
        dag_path: PathLike | None = None,
        *,
        sqb_command: Sequence[str] | None = None,
        **fields: Any,
    ) -> None:
        command = sqb_command or command
        if isinstance(project := project_dir, HeadraceProject):
            command = command or (None if project.command == COMMAND else project.command)
            fields.setdefault("target_path", str(project.target_path))
            project_dir = project.project_dir
        fields |= {
            "project_dir": os.fspath(project_dir),  # type: ignore[arg-type]
            "command": list(command) if command else None,
            "dag_path": os.fspath(dag_path) if dag_path else None,
        }
        super().__init__(**fields)

    def cli(
        self, args: Sequence[str], *, context: Context | None = None, raise_on_error: bool = True
    ) -> HeadraceCliInvocation:
        """Run a command to its end, logging as it goes. `context` narrows it to what was chosen."""
        if list(args[:2]) == ["scenario", "test"]:  # As SQLBuild's definitions spell it.
            args = args[1:]
        step = context.op_execution_context if context else None
        subset = Subset.of(step, self.dag_path) if step and step.has_assets_def else None
        log = step.log if step else get_dagster_logger()
        runs = [
            run([*(self.command or COMMAND), "--json", *arguments], self.project_dir, log)
            for arguments in (subset.commands(args) if subset else [list(args)])
        ]
        target_dir = Path(self.project_dir, self.target_path)
        return HeadraceCliInvocation(tuple(runs), subset, target_dir, raise_on_error)
