"""The part of a run before its commit: the loaders and the models, whose tables are only staged."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from headrace.core.errors import Problem
from headrace.core.names import TableName
from headrace.core.results import (
    Preview,
)
from headrace.engine.previews import preview
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.commits import Changes, CommitMetadata, stage
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.actions import Action
from headrace.pipeline.request import RunRequest
from headrace.planner.discards import emptied
from headrace.planner.plan import Plan
from headrace.planner.planning import plan_after_loaders
from headrace.runner.engines import Engines
from headrace.runner.execution import Execution
from headrace.runner.limits import build_deadline, check_model_count, time_limits
from headrace.runner.live.output_files import OutputFiles
from headrace.runner.no_change import SavedModels
from headrace.runner.report import Report
from headrace.workers.reads import Observation

if TYPE_CHECKING:
    from headrace.runner.actions.perform import Actions


class Repeatable(NamedTuple):
    """Of a run whose repetition would reuse every model and check."""

    plan: Plan
    #: What its Python read.
    observed: set[Observation]


class Staging:
    def __init__(
        self,
        plan: Plan,
        request: RunRequest,
        lake: Lake,
        start: Snapshot,
        report: Report,
        engines: Engines,
        actions: "Actions | None",
    ) -> None:
        """`start` is what the run reads and builds on."""
        #: It is made again once the loaders have run.
        self.plan = plan
        self._request, self._lake, self._start = request, lake, start
        self._report, self._engines, self._actions = report, engines, actions
        self._loaded = actions.loaded if actions else {}
        self._staged: dict[TableName, TableVersion | None] = {}
        self.previews: dict[str, Preview] = {}
        self.files: OutputFiles | None = None
        self.repeatable: Repeatable | None = None

    def close(self) -> None:
        if self.files:
            self.files.close()

    @property
    def _ingress(self) -> list[Action]:
        return [action for action in self.plan.actions if action.is_ingress]

    def load(self) -> list[Problem]:
        """Run the loaders. Those that fail are in the report."""
        if not ((actions := self._actions) and (ingress := self._ingress)):
            return []

        reloading = {a.load.table: a.key for a in ingress if a.load and a.load.restarts}

        def table(name: TableName) -> TableVersion | None:
            """A loader that starts anew finds its table empty, with no cursor to go on from."""
            version = actions.loaded.get(name) or self._start.get(name)
            is_pending = name in reloading and reloading[name] not in actions.outcomes
            return replace(version, manifests=()) if version and is_pending else version

        with self._engines.session(table) as session:
            if all(a.load and a.load.feed and a.load.feed.table for a in ingress):
                session.recycled()  # No user's code runs in it, so the models need no new one.
            actions.perform(ingress, session, table, None)
        return actions.problems

    def build_or_repeat(self, saved: SavedModels | None) -> None:
        ingress, outcomes = self._ingress, self._actions.outcomes if self._actions else {}
        blocked = [a for a in ingress if a.source and outcomes[a.key].status == "blocked"]
        is_same = all(version == self._start.get(name) for name, version in self._loaded.items())
        if saved and ingress and not (is_same and not blocked and saved.still_hold()):
            saved = None
        if saved and not self.plan.edited:  # Only its actions were to run.
            self.plan = replace(self.plan, warnings=saved.result.problems)
            self._report.repeat(saved.result, self.plan)
            return
        start = self._start
        if ingress:
            start = stage(start, self._loaded, CommitMetadata("Load", draft=True))
            edited = self.plan.edited if saved else None
            self.plan = plan_after_loaders(
                self.plan, self._request, self._lake, start, blocked, edited
            )
        if saved:
            self._report.repeat(saved.result, self.plan)
        elif ingress:
            self._skip_held_back(ingress)
        self._build(start)
        self.repeatable = None if blocked else self.repeatable

    def _skip_held_back(self, ingress: Sequence[Action]) -> None:
        """A loader can hold back all that is downstream of it. That is reported as skipped."""
        report = self._report
        kept = self.plan.ids | {action.id for action in (*ingress, *self.plan.actions)}
        for key in [key for key in (*report.nodes, *report.checks) if key not in kept]:
            report.optional.add(key)
            report.skipped(key, "a loader", "was skipped")

    def _build(self, start: Snapshot) -> None:
        """Run the models and their checks."""
        check_model_count(self.plan)
        if anew := emptied(self.plan):
            start = stage(start, dict.fromkeys(anew), CommitMetadata("Full refresh", draft=True))
        with (
            self._engines.cluster(self.plan) as cluster,
            self._engines.execution(self.plan, start, self._report, cluster) as work,
        ):
            self._staged, self.files = work.steps.staged, work.files
            deadline = build_deadline(self.plan, self._request.deadline)
            work.perform(deadline, time_limits(self.plan))
            if work.steps.is_repeatable:
                self.repeatable = Repeatable(self.plan, work.steps.observed)
            if self._request.dry_run and self._report.succeeded:
                self.previews = _previews(self.plan, work, self._report)

    def changes(self, base: Snapshot) -> Changes:
        """All that the commit holds: renamed, adopted, loaded, built and pruned tables."""
        plan = self.plan
        changes: dict[TableName, TableVersion | None] = {}
        for table in plan.adopted:  # An ephemeral model's table keeps its rows until it is pruned.
            if version := self._start.get(table):
                changes[table] = replace(version, owner=plan.owner)
        changes |= self._loaded | self._staged
        changes |= dict.fromkeys(plan.orphans if self._request.prune else ())
        return plan.renames.recorded(changes, base, self._start)

    def draft(self, note: CommitMetadata) -> Snapshot:
        """A commit of the loaded and built tables, which no branch names."""
        return stage(self._start, self._loaded | self._staged, note)


def _previews(plan: Plan, work: Execution, report: Report) -> dict[str, Preview]:
    previews, session, tables = {}, work.session, work.outputs.tables
    for table, step in plan.steps.items():
        if step.node.kind == "model" and session.lake.is_whole(tables[table]):
            rows = preview(session, session.scan(tables[table]))
            masked = tuple(tuple(cell and report.mask(cell) for cell in row) for row in rows.rows)
            previews[step.node.id] = replace(rows, rows=masked)
    return previews
