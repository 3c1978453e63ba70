"""Look in the lake for each table that is read but that no node builds."""

from functools import cached_property

from headrace.compiler.context import CompileContext
from headrace.compiler.passes.expand import reads_action, reads_disabled
from headrace.core.errors import Place, Problem
from headrace.core.names import RESERVED_NAMESPACES, TableName, fold, similar_table
from headrace.pipeline.actions import Load, action_key
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.schema import Column, by_name


def resolve(graph: Graph, context: CompileContext) -> Graph:
    if context.snapshot:
        kept = (t for t, node in graph.nodes.items() if node.update or node.writing.accumulates)
        read = {table for reader in graph.readers for table in reader.reads}
        context.snapshot.prefetch([*kept, *(read - graph.nodes.keys())])
    tables = _LakeTables(graph, context)
    for reader in graph.readers:
        code = getattr(reader, "code", None)
        if isinstance(code, DeferredCode) and code.faults:
            context.lacking[reader.id] += code.faults
        for table, place in reader.reads.items():
            if table not in graph.nodes:
                tables.check(reader.id, table, place)
    return graph


class _LakeTables:
    """Checks the names that no node writes against the lake."""

    def __init__(self, graph: Graph, context: CompileContext) -> None:
        self._graph, self._context, self._loaders = graph, context, graph.loaders

    def check(self, reader: str, table: TableName, place: Place) -> None:
        context = self._context
        version = context.in_lake(table)
        if fold(table.name) in context.project.unreadable:
            return
        if context.lacks_actions and table in self._managed:  # Its loader has been reported.
            return
        action = self._graph.actions.get(action_key(table.name))
        if (loader := self._loaders.get(table)) and loader.load:
            self._loaded(loader.load)
        elif action and not action.load and not version:
            context.fail(reads_action(action), place)
        elif fold(table.name) in context.project.disabled and (
            not version or version.owner == context.owner
        ):
            context.fail(reads_disabled(table.name), place)
        elif not version:
            context.lacking[reader].append(Problem(self._missing(table), place))
        elif version.owner == context.owner:
            context.fail(
                f"No model builds {table} any more, so its rows are stale. Restore the model, "
                f"or read another table.{self._near(table, self._models)}",
                place,
            )
        elif version.view and version.view.routine:
            context.add_function(table, version.view.routine)
        elif not (version.view and version.view.dynamic):
            context.schemas[table] = version.columns

    def _loaded(self, load: Load) -> None:
        """A loader's table has the columns that it has now, and those declared for it."""
        context, contract = self._context, load.contract
        version = None if context.before_loading else context.in_lake(load.table)
        if version or (contract and contract.others == "refuse"):
            columns = by_name(version.columns if version else ())
            for key, field in by_name(contract.fields if contract else ()).items():
                columns.setdefault(key, Column(field.name, field.type or ""))
            context.schemas[load.table] = tuple(columns.values())

    def _missing(self, table: TableName) -> str:
        message = f"No model builds {table}, and the lake has no such table."
        for node in self._graph.nodes.values():
            if (
                node.kind == "source"
                and fold(node.name) == fold(table.name)
                and node.origin != table
            ):
                return f'{message} SQL reads the source of that name as __source("{node.name}").'
        if fold(table.namespace) in RESERVED_NAMESPACES:
            return f"A model cannot read {table}: it describes one session, and not the lake."
        if "__" in table.namespace:
            return f"{message} Only queries can name another branch, as in marts__dev.orders."
        advice = f" Import it: headrace import {table} FILE"
        return message + (self._near(table, [*self._models, *self._in_lake]) or advice)

    def _near(self, table: TableName, names: list[TableName]) -> str:
        return similar_table(table, names, self._context.config.namespace)

    @cached_property
    def _managed(self) -> set[TableName]:
        return {node.load.table for node in self._graph.nodes.values() if node.load}

    @cached_property
    def _models(self) -> list[TableName]:
        return [
            table for table, node in self._graph.nodes.items() if node.kind in ("model", "seed")
        ]

    @cached_property
    def _in_lake(self) -> list[TableName]:
        snapshot = self._context.snapshot
        return [entry.name for entry in snapshot.entries()] if snapshot else []
