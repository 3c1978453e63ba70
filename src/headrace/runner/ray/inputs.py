"""Finding the little that a node or a check needs, to send along with it."""

from collections.abc import Callable, Collection, Iterable
from functools import cache

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.lake.lake import Lake
from headrace.pipeline.checks import Audit, Expectation
from headrace.pipeline.code import PythonCode, Query, Script, SqlCode
from headrace.pipeline.env_vars import resolved
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.updates import Custom
from headrace.planner.fingerprints import FingerprintSpec
from headrace.planner.plan import Plan
from headrace.runner.outputs import Outputs
from headrace.runner.ray.jobs import Inputs
from headrace.runner.ray.shipping import may_read_files
from headrace.workers.environments import installed, packages

NO_INPUTS = Inputs(Graph({}, ()), {}, {}, {}, {}, (), {}, {}, None, False, False)


class InputFinder:
    def __init__(self, plan: Plan, lake: Lake, outputs: Outputs) -> None:
        self._plan, self._lake, self._outputs = plan, lake, outputs
        self._packages = cache(packages)
        self._installed = installed()

    def of(
        self, reader: Node | Audit | Expectation, spec: FingerprintSpec, looks_through: bool = False
    ) -> Inputs:
        """With `looks_through`, also what the ephemeral SQL models under it read."""
        outputs, project, code = self._outputs, self._plan.project, reader.code
        reached = _reached(reader.reads, self._view)
        reached |= _reached(reader.reads, outputs.definition) if looks_through else set()
        tables = {name: self._table(name) for name in reached}
        views = [view for name in tables if (view := self._view(name))]
        own = [code.compiled] if isinstance(code, SqlCode) else []
        queries = [q for each in (*own, *views) for q in (each, *dict(each.inlined).values())]
        scripts = [code, *(view.routine and view.routine.python for view in views)]
        graph, standing, carried = NO_INPUTS.graph, {}, {}
        if isinstance(reader, Node):
            scripts += [reader.update.script] if isinstance(reader.update, Custom) else []
            if reader.inline or reader.routine or looks_through:
                under = _reached(reader.reads, outputs.queries.get)
                carried = {name: outputs.queries[name] for name in under if name in outputs.queries}
            standing = {
                name: outputs.standing[name] for name in [reader.table] if name in outputs.standing
            }
            graph = self._graph_around(reader, carried)
        python = [script for script in scripts if isinstance(script, Script)]
        environments = {
            script.environment: (script.place, self._packages(script.environment))
            for script in python
            if script.environment
        }
        files = tuple(outputs.files_of(spec))
        uses = [use for each in python if isinstance(each, PythonCode) for use in each.parameters]
        return Inputs(
            graph,
            tables,
            standing,
            carried,
            {use.name: project.parameters[use.name] for use in uses},
            files,
            {q.folder: self._lake.project_folder(q.folder) for q in queries if q.folder},
            environments,
            None if all(script.environment for script in python) else self._installed,
            bool(python) or any(each.is_within(project.config.root) for each in files),
            any(each.file_volatility or may_read_files(each.volatility) for each in python),
        )

    def _table(self, name: TableName) -> TableVersion | ArrowTable:
        """A view goes with the driver's values of environment variables."""
        table = self._outputs.tables[name]
        if isinstance(table, TableVersion) and table.view:
            return replace(table, view=resolved(table.view))
        return table

    def _view(self, name: TableName) -> Query | None:
        table = self._outputs.tables[name]
        return table.view if isinstance(table, TableVersion) else None

    def _graph_around(self, node: Node, carried: dict[TableName, Query]) -> Graph:
        """What the compiler knew of a node, and the order of the queries that it carries."""
        graph = self._plan.graph
        return Graph(
            {name: each for name, each in graph.nodes.items() if name in carried}
            if carried
            else {},
            (),
            {name: graph.schemas[name] for name in node.reads if name in graph.schemas},
            {name: graph.bound[name] for name in [node.table] if name in graph.bound},
        )


def without_tables(inputs: Inputs) -> Inputs:
    """For a task that is given its rows as shards. It still needs the project's functions."""
    functions = {name: table for name, table in inputs.tables.items() if name.is_function}
    return replace(
        inputs, graph=NO_INPUTS.graph, tables=functions, standing={}, queries={}, files=()
    )


def without(inputs: Inputs, node: Node, names: Collection[TableName]) -> Inputs:
    """Less some tables that a node reads, unless it also reads them through views or functions."""

    def view(name: TableName) -> Query | None:
        table = inputs.tables[name]
        return table.view if isinstance(table, TableVersion) else None

    needed = _reached((name for name in node.reads if name not in names), view)
    return replace(inputs, tables={name: inputs.tables[name] for name in needed}, queries={})


def _reached(
    first: Iterable[TableName], query_of: Callable[[TableName], Query | None]
) -> set[TableName]:
    """These names, and all that their queries read, however indirectly."""
    found: set[TableName] = set()
    pending = list(first)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += query.reads if (query := query_of(name)) else ()
    return found
