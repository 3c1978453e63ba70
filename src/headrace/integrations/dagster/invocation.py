"""The result of `HeadraceCliResource.cli`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from dagster import AssetCheckResult, Failure, MaterializeResult

from headrace.integrations.dagster.dag import Entry
from headrace.integrations.dagster.events import check_results, materializations
from headrace.integrations.dagster.process import Finished
from headrace.integrations.dagster.subset import Subset

_ERROR_CHARACTERS = 4000


@dataclass(frozen=True)
class HeadraceCliInvocation:
    #: The requested command, then any that ran checks which were selected without their assets.
    runs: tuple[Finished, ...]
    subset: Subset | None
    target_dir: Path
    raise_on_error: bool

    @property
    def returncode(self) -> int:
        return next((run.returncode for run in self.runs if run.returncode), 0)

    @property
    def stdout(self) -> str:
        return "".join(run.stdout for run in self.runs)

    @property
    def stderr(self) -> str:
        return "".join(run.stderr for run in self.runs)

    @property
    def execution_payload(self) -> Entry:
        """What the command printed with `--json`."""
        return self.runs[0].payload if self.runs else {}

    def is_successful(self) -> bool:
        return self.returncode == 0

    def get_error(self) -> Failure | None:
        if self.is_successful():
            return None
        said = "".join(run.stderr for run in self.runs if run.returncode)
        return Failure(f"headrace exited with {self.returncode}.\n{said[-_ERROR_CHARACTERS:]}")

    def get_artifact(self, name: str) -> Any:
        """A JSON file in the project's target folder."""
        return json.loads((self.target_dir / name).read_bytes())

    def wait(self) -> Self:
        """Raise if the command failed, unless `raise_on_error` is off."""
        if self.raise_on_error and (error := self.get_error()):
            raise error
        return self

    def stream(self) -> Iterator[MaterializeResult[Any] | AssetCheckResult]:
        """What was published and checked. A failure is raised after that."""
        if self.subset:
            yield from materializations(self.execution_payload, self.subset)
            yield from check_results([run.payload for run in self.runs], self.subset)
        self.wait()
