"""A project's folder, and the artifact that is compiled from it."""

import os
import subprocess
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

from headrace.core.errors import ProjectError
from headrace.project.formats import formats_by_file, project_file_in
from headrace.project.settings.config import DAG_FILE

PathLike = str | os.PathLike[str]

# -P keeps a project's files from shadowing the modules that Headrace imports.
COMMAND = (sys.executable, "-P", "-m", "headrace")


class DagsterProjectPrepareError(ProjectError):
    """The project could not be compiled."""


class HeadraceProject:
    """Where a project and its artifact lie. `sqb_command` is another name for `command`."""

    def __init__(
        self,
        project_dir: PathLike,
        target_path: PathLike = "target",
        dag_filename: str | None = None,
        command: Sequence[str] = COMMAND,
        prepare_project_cli_args: Sequence[str] = ("compile", "--dag"),
        *,
        sqb_command: Sequence[str] | None = None,
    ) -> None:
        self.project_dir = Path(project_dir).resolve()
        self.target_path = Path(target_path)
        file = project_file_in(self.project_dir)
        self.dag_filename = dag_filename or (formats_by_file()[file].dag_file if file else DAG_FILE)
        self.command = tuple(sqb_command or command)
        self.prepare_project_cli_args = tuple(prepare_project_cli_args)

    @property
    def dag_path(self) -> Path:
        return self.project_dir / self.target_path / self.dag_filename

    def prepare(self) -> None:
        """Compile the project and write its artifact."""
        # Every run's process loads the definitions, so another may be reading the artifact now.
        draft = self.dag_path.with_name(f".{uuid.uuid4().hex}.json")
        command = [*self.command, *self.prepare_project_cli_args, str(draft)]
        try:
            done = subprocess.run(
                command, cwd=self.project_dir, capture_output=True, errors="replace"
            )
            if done.returncode:
                raise DagsterProjectPrepareError(
                    f"{self.project_dir} does not compile.\n{done.stderr.strip()}"
                )
            draft.replace(self.dag_path)
        except OSError as error:
            raise DagsterProjectPrepareError(
                f"Cannot prepare {self.project_dir}: {error}."
            ) from error

    def prepare_if_dev(self) -> None:
        """Prepare only under `dagster dev`. A deployment ships the artifact."""
        if os.environ.get("DAGSTER_IS_DEV_CLI"):
            self.prepare()
