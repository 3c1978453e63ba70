"""The checks to run at the end of a run, as statements have changed what they are about."""

from collections.abc import Iterator

from headrace.pipeline.checks import Check
from headrace.planner.plan import Plan
from headrace.planner.scope import data_checks
from headrace.runner.live.tables import LiveTables
from headrace.runner.outputs import Outputs


class Rechecks:
    def __init__(self, plan: Plan, tables: LiveTables, outputs: Outputs) -> None:
        self._plan, self._tables, self._outputs = plan, tables, outputs
        #: For each of the run's own checks, how many changes of statements it has seen.
        self._seen: dict[str, int] = {}

    def note_run(self, check: str) -> None:
        self._seen[check] = len(self._tables.changed)

    def note_skipped(self, check: str) -> None:
        self._seen[check] = 0

    def due(self) -> Iterator[Check]:
        """Those whose tables were changed after they ran, or though they are not selected."""
        tables = self._tables
        for check in data_checks(self._plan.graph) if tables.changed else ():
            changed = set(tables.changed[self._seen.get(check.id, 0) :])
            if check.id not in self._seen:  # The user may have left it out.
                changed -= self._plan.steps.keys()
            exist = all(t in tables.names or t in self._outputs.tables for t in check.reads)
            if exist and changed & tables.under(check.reads):
                yield check
