"""Find the tables that each piece of code reads, and see that they exist."""

from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from headrace.compiler.context import Context
from headrace.compiler.env_vars import with_uses
from headrace.compiler.fragments import rewritten
from headrace.compiler.passes.expand import beyond_the_boundary, reads_disabled
from headrace.compiler.query_cache import Parsed
from headrace.core.errors import Place, Problem
from headrace.core.names import RESERVED_NAMESPACES, TableName, fold, similar_table
from headrace.core.sql_text import masked
from headrace.engine.errors import QueryError
from headrace.engine.rows import subquery
from headrace.model.actions import Load, action_key
from headrace.model.code import SqlCode
from headrace.model.fingerprint import digest
from headrace.model.graph import Graph
from headrace.model.nodes import Node
from headrace.model.schema import Column, by_name
from headrace.sql.references import analyze, knows_its_files, parse_trees

_AT_ONCE = 50
_MANY_QUERIES = 200


def resolve(graph: Graph, context: Context) -> Graph:
    _parse_ahead(graph, context)
    graph = rewritten(graph, lambda code, subject: analyzed(code, subject, context))
    graph = replace(
        graph, nodes={table: _with_routine(node) for table, node in graph.nodes.items()}
    )
    if context.snapshot:
        kept = (t for t, node in graph.nodes.items() if node.update or node.writing.accumulates)
        read = {table for reader in graph.readers for table in reader.reads}
        context.snapshot.prefetch([*kept, *(read - graph.nodes.keys())])
    tables = _Tables(graph, context)
    for reader in graph.readers:
        for table, place in reader.reads.items():
            if table not in graph.nodes:
                tables.check(reader.id, table, place)
    return graph


def analyzed(code: SqlCode, subject: TableName | None, context: Context) -> SqlCode | None:
    """A query, or a predicate on `subject`, with what it reads. None if it is broken."""
    try:
        return _predicate(code, subject, context) if subject else _query(code, context)
    except QueryError as error:
        context.problems.append(error.problem(code.text))
        return None


def _with_routine(node: Node) -> Node:
    if not node.routine or not isinstance(node.code, SqlCode):
        return node
    return replace(
        node, code=replace(node.code, query=replace(node.code.compiled, routine=node.routine))
    )


def _parse_ahead(graph: Graph, context: Context) -> None:
    """Have DuckDB parse the new queries many at a time, which takes half as long."""
    codes = (getattr(reader, "code", None) for reader in graph.readers)
    texts = (code.text.text for code in codes if isinstance(code, SqlCode))
    new = [text for text in texts if _key(text, context) not in context.memory.old.parsed]
    if len(new) >= _MANY_QUERIES:  # The compiler's own threads will keep every core busy.
        context.session.alter("SET GLOBAL threads = 1; SET GLOBAL async_threads = 0")

    def parse(piece: list[str]) -> None:
        for text, tree in zip(piece, parse_trees(context.session, piece), strict=True):
            with suppress(QueryError):  # It is told where the query is met.
                context.memory.new.parsed[_key(text, context)] = _parsed(text, context, tree)

    context.each(parse, (new[i : i + _AT_ONCE] for i in range(0, len(new), _AT_ONCE)))


def _key(text: str, context: Context) -> str:
    return digest(text, context.dialect)


def _parsed(text: str, context: Context, tree: str | None = None) -> Parsed:
    is_function = context.functions.__contains__ if context.functions else None
    analysis = analyze(context.session, text, context.config.namespace, is_function, tree)
    query = analysis.query
    offsets = tuple(analysis.reads[table] for table in query.reads)
    return Parsed(replace(query, sql=""), len(query.sql), offsets)


def _query(code: SqlCode, context: Context) -> SqlCode:
    text, memory = code.text, context.memory
    key = _key(text.text, context)
    parsed = memory.new.parsed.get(key) or memory.old.parsed.get(key) or _parsed(text.text, context)
    memory.new.parsed[key] = parsed
    query = replace(parsed.query, sql=text.text[: parsed.length])
    if code.environment:
        query = with_uses(query, code, parsed.offsets)
        code = replace(code, environment=query.environment)
    root, witness = context.config.root, context.config.witness
    # DuckDB may find files where a glob finds none, as for `file:/a.csv` or `a[1].csv`.
    if not knows_its_files(query) or not all(witness.matches(root, f.pattern) for f in query.files):
        witness.is_spoiled = True
    reads = dict(zip(query.reads, map(text.place, parsed.offsets), strict=True))
    return replace(code, query=query, reads=reads)


def _predicate(code: SqlCode, subject: TableName, context: Context) -> SqlCode:
    """Its query is the subject's rows for which it holds."""
    text, depth = code.text.text, 0
    bare = masked(text)
    for character in bare:
        depth += (character == "(") - (character == ")")
        if depth < 0 or character == ";":
            break
    if depth or ";" in bare or not bare.strip() or bare.split()[0].lower() in ("select", "where"):
        raise QueryError("A filter must be one predicate, such as `amount > 0 AND paid`.")
    sql = f"FROM {subject.sql} WHERE {subquery(text)}"
    try:
        analysis = analyze(context.session, sql, context.config.namespace)
    except QueryError as error:
        raise QueryError(f"A filter must be one predicate: {error}") from error
    if set(analysis.reads) != {subject} or analysis.files:
        raise QueryError("A filter cannot read other tables or files. Join them in a SQL model.")
    return replace(code, query=analysis.query)


class _Tables:
    """Checks the names that no node writes against the lake."""

    def __init__(self, graph: Graph, context: Context) -> None:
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
            context.fail(beyond_the_boundary(action), place)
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
