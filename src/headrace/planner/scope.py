"""What a selection involves: its nodes, the ephemeral ones they need, and their checks."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError

from msgspec import Struct
from msgspec.structs import replace

from headrace.compiler.passes.order import cycle_problem, in_running_order
from headrace.core.errors import Place, Problem, ProjectError
from headrace.core.names import TableName, fold
from headrace.core.sql_text import SqlText
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.actions import Action
from headrace.pipeline.checks import Audit, Check, Expectation, Test
from headrace.pipeline.code import Query, Script, SqlCode
from headrace.pipeline.env_vars import resolved
from headrace.pipeline.environment import Environment
from headrace.pipeline.graph import Graph
from headrace.pipeline.hooks import ModelStatements
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.selection import Selection
from headrace.pipeline.updates import Custom
from headrace.project.settings.config import Config

_Reader = Node | Check | Action | ModelStatements


class Scope(Struct, frozen=True):
    #: In running order. A view of the lake that is read but not rebuilt is here as a source.
    nodes: dict[TableName, Node]
    checks: tuple[Check, ...]
    #: The lake's tables and views that are read but not rebuilt.
    standing: dict[TableName, TableVersion]
    #: The tables that loaders write first.
    loading: tuple[TableName, ...] = ()
    #: What tasks and assets read, which must be computed even if no node or check reads it.
    wanted: tuple[TableName, ...] = ()

    @property
    def environments(self) -> dict[Environment, Place]:
        tests = [check.compiled for check in self.checks if isinstance(check, Test)]
        nodes = [*self.nodes.values(), *(node for test in tests for node in test.nodes.values())]
        scripts: list[object] = [
            check.code for check in self.checks if isinstance(check, Expectation)
        ]
        for node in nodes:
            scripts += [node.code, node.routine and node.routine.python]
            scripts += [node.update.script] if isinstance(node.update, Custom) else []
        return {s.environment: s.place for s in scripts if isinstance(s, Script) and s.environment}


def gather(
    graph: Graph,
    snapshot: Snapshot | None,
    config: Config,
    selection: Selection,
    actions: Sequence[Action] = (),
) -> Scope:
    """The scope of a build. Raises if something that the selection needs is not there."""
    selected = selection.tables
    gatherer = _Gatherer(graph, snapshot, config, selected)
    gatherer.loading = tuple(action.load.table for action in actions if action.load)
    everything = selected >= graph.nodes.keys()
    audited = {table for check in data_checks(graph) for table in check.reads}
    for table, node in graph.nodes.items():
        if table in selected and (node.kind != "source" or table in audited):
            gatherer.add(node)
            if statements := graph.statements.get(node.id):
                gatherer.add(statements)
    for action in actions:  # What it reads must be there, and pass its audits.
        gatherer.add(action)
    if actions:
        gatherer.look_under_views()
    involved = {
        table
        for table, node in gatherer.nodes.items()
        if node is graph.nodes.get(table) or table in gatherer.standing
    }
    checks: list[Check] = []
    for check in data_checks(graph):
        own = [table for table in check.reads if table in graph.nodes]
        about = involved.intersection(own) if own else gatherer.standing.keys() & check.reads
        is_early = not everything and about and gatherer.awaits_others(check, involved)
        if selection.has(check, everything or bool(about)) and not is_early:
            checks.append(check)
    for test in graph.checks:
        if (
            isinstance(test, Test)
            and test.kind == "sql_test"
            and selection.has(test, everything or not involved.isdisjoint(test.compiled.covers))
        ):
            checks.append(test)
    return gatherer.scope(checks)


def gather_reads(
    graph: Graph, snapshot: Snapshot, config: Config, actions: Iterable[Action]
) -> Scope:
    """The scope of the actions after the commit: what they read from that commit."""
    gatherer, wanted = _Gatherer(graph, snapshot, config, set()), list[TableName]()
    for action in actions:
        gatherer.add(action)
        wanted += action.reads
    gatherer.look_under_views()
    # What has no stored rows is made again here, and so is checked again.
    remade = gatherer.nodes.keys()
    checks = [check for check in data_checks(graph) if check.reads and remade >= check.reads.keys()]
    return replace(gatherer.scope(checks), wanted=tuple(wanted))


def gather_checks(
    graph: Graph, snapshot: Snapshot | None, config: Config, checks: Iterable[Check]
) -> Scope:
    """The scope of checks that run without a build, on the lake's tables."""
    return _Gatherer(graph, snapshot, config, set()).scope(list(checks))


def data_checks(graph: Graph) -> list[Check]:
    return [check for check in graph.checks if isinstance(check, Audit | Expectation)]


class _Gatherer:
    def __init__(
        self, graph: Graph, snapshot: Snapshot | None, config: Config, selected: set[TableName]
    ) -> None:
        self._graph, self._snapshot, self._selected = graph, snapshot, selected
        self._config = config
        self.nodes: dict[TableName, Node] = {}
        self.standing: dict[TableName, TableVersion] = {}
        self.problems: list[Problem] = []
        self.loading: tuple[TableName, ...] = ()

    def scope(self, checks: list[Check]) -> Scope:
        for check in checks:
            self.add(check)
        if self.problems:
            raise ProjectError(*dict.fromkeys(self.problems))
        own = {t: node for t, node in self._graph.nodes.items() if self.nodes.get(t) is node}
        try:  # The graph has its own nodes in order already.
            nodes = own if len(own) == len(self.nodes) else in_running_order(self.nodes)
        except CycleError as error:  # Through a view that another project published.
            raise ProjectError(cycle_problem(error, self.nodes)) from None
        return Scope(nodes, tuple(checks), self.standing, self.loading)

    def awaits_others(self, check: Check, involved: set[TableName]) -> bool:
        """Whether it is another node's audit, or nobody's, and reads something not built yet."""
        if not isinstance(check, Audit) or check.table in involved:
            return False
        others = (self._graph.nodes.get(table) for table in check.reads if table not in involved)
        return any(
            node and node.writing is not Materialization.NONE and not self._in_lake(node.table)
            for node in others
        )

    def _in_lake(self, table: TableName) -> TableVersion | None:
        return self._snapshot.get(table) if self._snapshot else None

    def _deferred(self, node: Node, place: Place) -> Node | None:
        """For `--defer-to`: a source that stands in for a model, and reads that target's table."""
        config, theirs = self._config, node.overridden or node.table
        if not config.deferred_namespace:
            return None
        if config.defers_all or fold(theirs.namespace) == fold(config.namespace):
            theirs = TableName(config.deferred_namespace, theirs.name)
        if theirs == node.table or not self._in_lake(theirs):
            return None
        query = Query(f"FROM {theirs.sql}", theirs.namespace, (theirs,))
        return Node(
            "source",
            f"{theirs} (deferred)",
            node.table,
            place,
            SqlCode(SqlText("", place), query, {theirs: place}),
        )

    def look_under_views(self) -> None:
        """Add the sources and ephemeral models inlined in stored views, so their audits run."""
        views = [version.view for version in self.standing.values() if version.view]
        for table, _ in (carried for view in views for carried in view.inlined):
            if (node := self._graph.nodes.get(table)) and node.writing is Materialization.NONE:
                self.add(node)

    def add(self, first: _Reader) -> None:
        pending = [first]
        while pending:
            reader = pending.pop()
            if isinstance(reader, Node):
                if reader.table in self.nodes:
                    continue
                self.nodes[reader.table] = reader
            self.problems += self._graph.lacking.get(reader.id, ())
            for table, place in reader.reads.items():
                if provider := self._provider(reader, table, place):
                    pending.append(provider)

    def _provider(self, reader: _Reader, table: TableName, place: Place) -> Node | None:
        node = self._graph.nodes.get(table)
        if node and (
            table in self._selected or node.writing is Materialization.NONE or node.routine
        ):
            return node
        if deferred := node and self._deferred(node, place):
            return deferred
        if table in self.loading:
            return None
        version = self._in_lake(table)
        if not version:
            message = f"The view {reader.name} reads {table}, which the lake lacks."
            if node:
                advice = f"Add --select +{node.name}" if self._selected else "Build it first."
                message = f"{node.name} has not been built yet. {advice}"
            elif loader := self._graph.loaders.get(table):
                message = f"{table} has not been loaded yet. Run `build --select {loader.id}`."
            if node or reader.id not in self._graph.lacking:
                self.problems.append(Problem(message, place))
            return None
        self.standing[table] = version
        if not version.view:
            return None
        view = resolved(version.view)
        code = SqlCode(SqlText("", place), view, dict.fromkeys(view.reads, place))
        return Node("source", str(table), table, place, code)
