"""The tables that an action may read, and its queries on them."""

import re
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import TableName, fold, quote
from headrace.core.sql_text import masked
from headrace.engine.session import Session
from headrace.engine.spelling import plain_name
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.lake.versioning.virtual_names import on_branch
from headrace.pipeline.actions import Action, Load
from headrace.pipeline.code import Query
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.sql.references import analyze
from headrace.sql.volatility import OPAQUE
from headrace.workers.child.protocol import Answer
from headrace.write.keys import named_columns

Tables = Callable[[TableName], TableVersion | ArrowTable | None]

#: An empty namespace, so that a name without a namespace never finds a table.
_NOWHERE = "__bare"
_INDIRECT = re.compile(rf"\b(query_table|{'|'.join(OPAQUE)})\s*\(", re.IGNORECASE)


class Relations:
    """Answers an action's `ctx.relation`, `ctx.query` and cursor look-ups, for declared tables."""

    def __init__(
        self,
        action: Action,
        graph: Graph,
        namespace: str,
        branch: str,
        session: Session,
        tables: Tables,
    ) -> None:
        self._action, self._graph, self._session, self._tables = action, graph, session, tables
        self._namespace, self._branch = namespace, branch
        self._loads = _loads(action, graph)
        self._declared: Mapping[str, TableName] = action.references | {
            key: load.table for key, load in self._loads.items()
        }

    def relation(self, kind: str, name: str) -> Answer:
        return Answer(value=plain_name(self._session, self._spelled(self._table(kind, name))))

    @property
    def spellings(self) -> dict[TableName, TableName]:
        """For statements: the table that each name from `relation` stands for."""
        nodes = {table: self._graph.nodes.get(table) for table in self._declared.values()}
        return {self._spelled(t): (node and node.origin) or t for t, node in nodes.items()}

    def query(self, sql: str) -> Answer:
        session = self._session
        analysis = analyze(session, sql, _NOWHERE)
        if analysis.files or analysis.lists_tables or _INDIRECT.search(masked(sql)):
            raise DataError("ctx.query reads only the relations that ctx.relation gives.")
        tables = {self._spelled(table): table for table in self._declared.values()}
        if unknown := next((name for name in analysis.reads if name not in tables), None):
            raise DataError(self._undeclared(unknown))
        inlined = tuple(
            (name, Query(self._select(tables[name]), _NOWHERE)) for name in analysis.reads
        )
        return self._rows(
            f"FROM {session.definitions.view(replace(analysis.query, reads=(), inlined=inlined))}"
        )

    def highest(self, kind: str, name: str, column: str | None) -> Answer:
        table = self._tables(self._table(kind, name))
        column = column or self._loads[f"{kind}:{fold(name)}"].cursor_column
        if not table or not column:
            return Answer(value=None)
        [found] = named_columns(name, table.columns, [column], "max")
        return self._rows(f"SELECT max({quote(found.name)}) FROM ({self._session.scan(table).sql})")

    def _select(self, table: TableName) -> str:
        """Loaders scan the files: a mounted table would not show rows loaded later in the run."""
        version = self._tables(table) if self._action.load else None
        return self._session.scan(version).sql if version else f"FROM {self._session.mount(table)}"

    def _rows(self, sql: str) -> Answer:
        from headrace.engine.arrow import write_file

        session = self._session
        write_file(session, session.describe(sql), path := session.scratch_path(".arrow"))
        return Answer(table=str(path))

    def _table(self, kind: str, name: str) -> TableName:
        if not (table := self._declared.get(f"{kind}:{fold(name)}")):
            written = name if kind == "loader" else f'{kind}("{name}")'
            if self._action.load and kind != "loader":
                raise DataError(f"A loader runs before the SQL, and cannot read {written}.")
            raise DataError(
                f"{self._action.name} does not declare {written}. Add it to depends_on."
            )
        return table

    def _spelled(self, table: TableName) -> TableName:
        """The name by which a table goes on this branch."""
        if (node := self._graph.nodes.get(table)) and node.kind == "source":
            table = node.origin or TableName(self._namespace, node.name)
        return on_branch(table, self._branch)

    def _undeclared(self, name: TableName) -> str:
        def is_meant(node: Node) -> bool:
            return not node.routine and fold(name.name) in (fold(node.name), fold(node.table.name))

        node = next(filter(is_meant, self._graph.nodes.values()), None)
        call = f'{node.kind}("{node.name}")' if node else f'source("{name.name}")'
        written = name.name if name.namespace == _NOWHERE else name
        if self._action.load:
            return f'ctx.query cannot read "{written}" by name. Use ctx.source(...).destination.'
        return (
            f'ctx.query cannot read "{written}" by name, as the name differs between branches. Put '
            f"{call} in depends_on, and write ctx.relation({call}) into the SQL."
        )


def _loads(action: Action, graph: Graph) -> dict[str, Load]:
    """What a loader may read undeclared: its own table, earlier loaders', and sources'."""
    if not action.load:
        return {}
    loads = {
        f"source:{fold(node.name)}": node.load or Load(node.origin)
        for node in graph.nodes.values()
        if node.origin
    }
    for other in graph.actions.values():
        if other.load and other.source:
            loads[f"source:{fold(other.name)}"] = other.load
        if other.load and (other is action or other.key in action.after):
            loads[f"loader:{fold(other.name)}"] = other.load
    return loads
