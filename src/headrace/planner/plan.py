"""The plan that `plan` explains and `build` runs."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Place, Problem
from headrace.core.names import TableName
from headrace.increments.state import Ledgers
from headrace.lake.format.objects import Owner, Result, TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.actions import Action
from headrace.pipeline.checks import Check
from headrace.pipeline.code import SqlCode
from headrace.pipeline.deferred import DeferredCode, RunHooks
from headrace.pipeline.environment import Environment
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.request import RunRequest
from headrace.planner.fingerprints import Fingerprinter, FingerprintSpec
from headrace.planner.history import (
    HistoryPlan,
    has_nothing_to_add,
    plan_history,
    repeats_rows,
)
from headrace.planner.keyed_fingerprints import was_read_under_another_key
from headrace.planner.reasons import Reason, VolatileSource, Why, why_it_runs
from headrace.planner.renamed_inputs import with_todays_inputs, with_todays_name
from headrace.planner.renames import Renames
from headrace.planner.scope import Scope
from headrace.planner.upgrades import Upgrades
from headrace.project.project import Project


class Step(Struct, frozen=True):
    node: Node
    spec: FingerprintSpec
    #: Whether its code runs. A source's does only if something that runs reads it.
    runs: bool
    reason: Reason
    #: The earlier result that is reused, if any.
    result: Result | None = None
    #: Whether rows are added to its table, which happens even if they are reused.
    writes: bool = False
    history: HistoryPlan = HistoryPlan()
    #: For a row-wise model, once its inputs are built.
    ledgers: Ledgers | None = None

    def result_key(self, key: str) -> str:
        """The key of its stored result. With history, that depends on the old rows too."""
        table = self.history.table
        before = table and (table.content, table.progress)
        return digest(key, before, self.history.replay) if self.node.update else key

    @property
    def works(self) -> bool:
        """Whether it is more than a reuse."""
        return self.runs or self.writes


class CheckStep(Struct, frozen=True):
    check: Check
    spec: FingerprintSpec
    #: False if it has passed on these very inputs.
    runs: bool


class Restart(Struct, frozen=True):
    """A table with history that is built from scratch, and must not lose rows by that."""

    table: TableName
    #: The columns by which a row is known again, if any are declared.
    key: tuple[str, ...]
    cause: str
    place: Place


class Plan(Struct, frozen=True):
    project: Project
    graph: Graph
    owner: Owner
    steps: dict[TableName, Step]
    checks: tuple[CheckStep, ...]
    #: The lake's tables, views and functions that are read as they are.
    standing: dict[TableName, TableVersion]
    adopted: Sequence[TableName] = ()
    #: The ids of table versions that are taken over unasked, as they may be this project's.
    strays: Collection[str] = ()
    orphans: Sequence[TableName] = ()
    warnings: Sequence[Problem] = ()
    #: The warnings that suggest a rename, which only the plan before the loaders can find.
    hints: Sequence[Problem] = ()
    actions: Sequence[Action] = ()
    environments: Sequence[Environment] = ()
    #: The actions that are selected, but do not run on this branch.
    withheld: Sequence[Action] = ()
    restarts: Sequence[Restart] = ()
    hooks: RunHooks = RunHooks()
    renames: Renames = Renames()
    #: The commit that it was made on: the branch's tip, or a draft on it that has the renames and
    #: the inputs from other refs.
    start: Snapshot | None = None
    #: Whether its selectors, or the project's default one, leave nothing out.
    covers_project: bool = False
    #: Whether it has only what the `edited` files reach, which may be nothing but its actions. An
    #: earlier build has shown that no other model or check needs to run.
    is_narrowed: bool = False
    edited: Collection[str] = ()

    @property
    def ids(self) -> set[str]:
        """Those of its nodes and checks."""
        return {*(s.node.id for s in self.steps.values()), *(s.check.id for s in self.checks)}

    @property
    def written(self) -> set[TableName]:
        """The names in the lake that its models and loaders write."""
        nodes = (step.node for step in self.steps.values())
        tables = {node.table for node in nodes if node.writing is not Materialization.NONE}
        return tables | {action.load.table for action in self.actions if action.load}

    @property
    def may_read_files(self) -> bool:
        """Whether a node or a check reads files outside the lake, or has Python that may."""
        specs = [*(step.spec for step in self.steps.values()), *(s.spec for s in self.checks)]
        return any(spec.files or spec.scripts for spec in specs)

    @property
    def is_live(self) -> bool:
        """Whether it has hooks or deferred code, so that each step is settled only as it runs."""
        codes = [step.node.code for step in self.steps.values()]
        codes += [getattr(step.check, "code", None) for step in self.checks]
        writes = any(step.node.id in self.graph.statements for step in self.steps.values())
        return writes or bool(self.hooks) or any(isinstance(code, DeferredCode) for code in codes)


def identity(node: Node, fingerprint: Fingerprint, result: Result | None) -> str | None:
    """The digest that represents a node's rows in its readers' fingerprints.

    For a stored table it covers the files. For a view or an ephemeral model it is the fingerprint.
    """
    if node.writing.holds_rows:
        return result.table.content if result and isinstance(result.table, TableVersion) else None
    return fingerprint.key


def latest_key(owner: Owner, node: Node) -> str:
    """The key of an ephemeral model's last fingerprint, which tells what has changed since."""
    return digest(owner, node.table.key)


def make_plan(
    project: Project,
    graph: Graph,
    scope: Scope,
    lake: Lake | None,
    snapshot: Snapshot | None,
    owner: Owner,
    request: RunRequest,
    moving: Mapping[TableName, TableName] | None = None,
) -> Plan:
    """`moving` has the old names, by the new, of the tables that this run renames."""
    planner = Planner(project, scope, lake, snapshot, owner, request, moving)
    planner.prefetch(scope)
    steps = planner.steps(scope)
    if not request.cache and any(map(repeats_rows, scope.nodes.values())):
        usual = make_plan(
            project, graph, scope, lake, snapshot, owner, replace(request, cache=True), moving
        )
        steps |= {
            t: s
            for t, s in usual.steps.items()
            if repeats_rows(s.node) and s.reason.why is Why.UNCHANGED
        }
    checks = planner.checks(scope.checks)
    return Plan(
        project, graph, owner, _with_needed(steps, checks, scope, lake), checks, scope.standing
    )


class Planner:
    def __init__(
        self,
        project: Project,
        scope: Scope,
        lake: Lake | None,
        snapshot: Snapshot | None,
        owner: Owner,
        request: RunRequest,
        moving: Mapping[TableName, TableName] | None = None,
    ) -> None:
        self._fingerprinter = Fingerprinter(project, lake, request.bounds, scope.standing)
        self._lake, self._snapshot, self._owner = lake, snapshot, owner
        self._request, self._cache = request, request.cache
        self._standing, self._nodes, self._moving = scope.standing, scope.nodes, moving or {}
        #: Each table's `identity`. None if it is yet to be built, so that its readers run too.
        self._identities: dict[TableName, str | None] = {
            table: version.content for table, version in scope.standing.items()
        }
        self._identities |= dict.fromkeys(scope.loading)
        self._volatile_sources: dict[TableName, list[VolatileSource]] = {}
        #: Nodes whose Python last read under another user's digest key, and all that read them.
        self._rekeyed: set[TableName] = set()

    def steps(self, scope: Scope) -> dict[TableName, Step]:
        steps = {table: self._step(node) for table, node in scope.nodes.items()}
        if not self._snapshot or not self._cache:
            return steps
        upgrades = Upgrades(steps, self._identities, self._snapshot.get, self._previous)
        return steps | {
            table: replace(step, history=replace(step.history, has_had_rows=True))
            for table, step in steps.items()
            if step.runs and repeats_rows(step.node) and upgrades.is_only_upgraded(step)
        }

    def _step(self, node: Node) -> Step:
        spec = self._fingerprinter.of_node(node)
        fingerprint = spec.fingerprint(self._identities)
        sources = [each for table in node.reads for each in self._volatile_sources.get(table, ())]
        if node.kind == "source":
            self._volatile_sources[node.table] = sources + [
                VolatileSource(node.name, each) for each in spec.own.volatility
            ]
            self._identities[node.table] = fingerprint.key
            standing = self._standing.get(node.table)
            return Step(
                node, spec, False, Reason(Why.SOURCE), Result(standing) if standing else None
            )
        current = self._current(node, spec)
        if not self._rekeyed.isdisjoint(node.reads) or (
            spec.observed and was_read_under_another_key(fingerprint, self._previous(node, current))
        ):
            self._rekeyed.add(node.table)
        history = plan_history(
            node, fingerprint, current, self._request, node.table in self._rekeyed
        )
        step = Step(
            node, spec, True, Reason(Why.NO_CACHE), writes=node.writing.accumulates, history=history
        )
        if reused := self._cache and self._reuse(step, fingerprint, current):
            step = reused
        else:
            reason = step.reason
            if self._cache:
                reason = why_it_runs(fingerprint, self._previous(node, current), sources)
            step = replace(step, reason=replace(reason, redo=history.redo, span=history.replay))
        self._identities[node.table] = (
            None if step.works else identity(node, fingerprint, step.result)
        )
        return step

    def _current(self, node: Node, spec: FingerprintSpec) -> TableVersion | None:
        """The node's table, as if it and its inputs had always had today's names."""
        if not self._snapshot or not (table := self._snapshot.get(node.table)):
            return None
        table = with_todays_name(node, table, spec, self._fingerprinter)
        return with_todays_inputs(node, table, self._nodes, self._snapshot, self._moving)

    def checks(self, checks: Sequence[Check]) -> tuple[CheckStep, ...]:
        specs = list(map(self._fingerprinter.of_check, checks))
        keys = [spec.fingerprint(self._identities).key for spec in specs]
        passed: Collection[str] = ()
        if self._cache and self._lake and any(keys):
            passed = self._lake.store.catalog.records("passed", list(filter(None, keys)))
        return tuple(map(CheckStep, checks, specs, (key not in passed for key in keys)))

    def prefetch(self, scope: Scope) -> None:
        """Read in a few calls what the steps would ask for one by one."""
        if not self._lake or not self._snapshot:
            return
        store, nodes = self._lake.store, scope.nodes.values()
        self._snapshot.prefetch(scope.nodes)
        ephemeral = [n for n in nodes if n.writing is Materialization.NONE and n.kind != "source"]
        store.prefetch("latest", [latest_key(self._owner, node) for node in ephemeral])
        latest = (self._previous(node, None) for node in ephemeral)
        store.prefetch("result", [each.key for each in latest if each and each.key])

    def _reuse(self, step: Step, now: Fingerprint, current: TableVersion | None) -> Step | None:
        """The step with a result that spares running it: the branch's own, or an earlier one."""
        node, spec, key = step.node, step.spec, now.key
        if (
            not key
            or not self._lake
            or (node.update and self._request.full_refresh and not step.history.table)
        ):
            return None
        is_current = current and current.fingerprint and current.fingerprint.key == key
        if (
            current
            and (is_current or has_nothing_to_add(node, now, step.history))
            and node.writing is not Materialization.APPEND
            and self._lake.is_whole(current)
        ):
            return Step(node, spec, False, Reason(Why.UNCHANGED), Result(current))
        result = self._lake.store.recall("result", step.result_key(key), Result)
        if (
            result and node.writing is Materialization.NONE
        ):  # Its files matter only if a reader runs.
            return Step(node, spec, False, Reason(Why.UNCHANGED), result)
        if not result or not self._lake.is_whole(result.table):
            return None
        if node.writing.accumulates:
            reason = Reason(Why.COMPUTED_EARLIER, redo=step.history.redo, span=step.history.replay)
            return replace(step, runs=False, reason=reason, result=result)
        return Step(node, spec, False, Reason(Why.BUILT_EARLIER), result)

    def _previous(self, node: Node, current: TableVersion | None) -> Fingerprint | None:
        if node.writing is Materialization.NONE and self._lake:
            return self._lake.store.recall("latest", latest_key(self._owner, node), Fingerprint)
        return current.fingerprint if current else None


def _with_needed(
    steps: dict[TableName, Step], checks: tuple[CheckStep, ...], scope: Scope, lake: Lake | None
) -> dict[TableName, Step]:
    """Run the sources that something reads, and the ephemeral results that are needed but gone."""
    needed = {table for step in checks if step.runs for table in step.check.reads}
    needed.update(scope.wanted)
    inlined: set[TableName] = set()
    # A table's basis names what its sources read, even those behind a reused ephemeral model.
    traced: set[TableName] = set()
    steps = dict(steps)
    for table, step in reversed(steps.items()):
        node = step.node
        is_wanted = node.writing is Materialization.NONE and (table in needed or table in inlined)
        is_wanted |= node.kind == "source" and table in traced
        if is_wanted and not step.runs and not is_available(step, lake):
            steps[table] = step = replace(step, runs=True, reason=Reason(Why.RESULT_GONE))
        if step.runs:
            needed.update(node.reads)
        if step.runs or (table in traced and node.writing is Materialization.NONE):
            traced.update(node.reads if isinstance(node.code, SqlCode) or step.runs else ())
        if (step.runs and node.writing is Materialization.VIEW) or (
            table in inlined and node.writing is Materialization.NONE
        ):
            inlined.update(node.reads)
    return steps


def is_available(step: Step, lake: Lake | None) -> bool:
    if step.node.kind == "source" or not lake or not step.result:
        return False
    return lake.is_whole(step.result.table)
