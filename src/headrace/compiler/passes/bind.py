"""Have DuckDB bind each query against empty tables, and learn every node's columns."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from headrace.cache.stamps import is_settled
from headrace.compiler.context import CompileContext
from headrace.compiler.env_vars import check_column_names
from headrace.compiler.passes.order import inputs_by_key
from headrace.core.errors import DataError
from headrace.engine import types
from headrace.engine.errors import QueryError
from headrace.engine.mounting.routines import sample_call
from headrace.pipeline.code import SeedCode, SqlCode
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.schema import Column, Columns, Contract, Field, by_name
from headrace.pipeline.updates import Custom, History, cursor_of
from headrace.sql.pivots import is_lone_pivot
from headrace.sql.references import knows_its_files
from headrace.write.contracts import shape
from headrace.write.schemas import evolved


class _Typed(NamedTuple):
    node: Node
    #: The columns of a node's own query, and those that its readers will see.
    bound: Columns | None
    schema: Columns | None


def bind(graph: Graph, context: CompileContext) -> Graph:
    keyed, bound = {table.key: node for table, node in graph.nodes.items()}, {}
    for node, columns, schema in context.batches.in_order(
        lambda keys: _typed([keyed[key] for key in keys], context), inputs_by_key(keyed)
    ):
        if columns:
            bound[node.table] = columns
        if schema:
            context.schemas[node.table] = schema
    return replace(graph, bound=bound)


def _typed(nodes: list[Node], context: CompileContext) -> list[_Typed]:
    """DuckDB is asked only about the queries that are not in the query cache."""
    old, new = context.query_cache.old.bound, context.query_cache.new.bound
    keys = [_key(node, context) for node in nodes]
    ahead = _bind_ahead([n for n, key in zip(nodes, keys, strict=True) if key not in old], context)
    found = []
    for node, key in zip(nodes, keys, strict=True):
        columns, schema = None, None
        with _noting_problems(node, context):
            columns = old.get(key) or _bound(node, context, ahead.get(node.id))
        with _noting_problems(node, context):
            schema = _schema(node, columns, context)
        if key and columns:
            new[key] = columns
        found.append(_Typed(node, columns, schema))
    return found


@contextmanager
def _noting_problems(node: Node, context: CompileContext) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        context.problems.extend(error.at(node.place))


def _bind_ahead(nodes: list[Node], context: CompileContext) -> dict[str, Columns]:
    """The columns of the plain queries by their nodes' ids, from one statement.

    If any query is broken, there are none: each is then bound alone, which tells where.
    """
    queries = {
        node.id: node.code.compiled
        for node in nodes
        if isinstance(node.code, SqlCode)
        and node.sql_analysis
        and _is_bindable(node.code, context)
        and not (node.routine or node.code.compiled.dynamic or cursor_of(node.update))
        and node.code.compiled.namespace == context.config.namespace
    }
    if len(queries) < 2:
        return {}
    try:
        described = context.session.describe_all(list(map(context.session.open, queries.values())))
    except QueryError:
        return {}
    return dict(zip(queries, described, strict=True))


def _key(node: Node, context: CompileContext) -> str:
    """A digest of all that decides a node's columns. Empty if that cannot be had."""
    code, config = node.code, context.config
    own: list[object]
    if isinstance(code, SeedCode):
        patterns, own = [glob.escape(code.path)], [code.options, node.contract]
    elif isinstance(code, SqlCode) and node.sql_analysis and knows_its_files(code.compiled):
        cursor = cursor_of(node.update)
        inputs = list(map(context.input_digest, code.reads))
        patterns = [file.pattern for file in code.compiled.files]
        own = [code.compiled, inputs, cursor and cursor.type]
    else:
        return ""
    files = [context.tracker.matches(config.root, pattern) for pattern in patterns]
    stamps = (each for found in files for each in found.values())
    if not all(files) or not all(is_settled(each, context.tracker.began) for each in stamps):
        return ""
    return digest(context.settings_digest, own, ascii(files))


def _bound(node: Node, context: CompileContext, known: Columns | None) -> Columns | None:
    """A node's own columns. None if it has no query, or that is unknown until it runs."""
    code = node.code
    if isinstance(code, SeedCode):
        from headrace.ingest.seeds import read_seed

        return read_seed(context.session, code, node.contract, lambda _: None).columns
    if not isinstance(code, SqlCode) or not node.sql_analysis:
        return None
    if cursor := cursor_of(node.update):
        context.session.set_cursor(
            *["0::BIGINT" if cursor.type == "integer" else "TIMESTAMP 'epoch'"] * 2
        )
    columns = known or bound_query(node.id, code, context)
    if not node.routine:
        check_column_names(code.compiled, columns or ())
    if columns and node.routine and node.routine.is_table:
        fields = tuple(Field(c.name, node.place, c.type) for c in node.routine.returns)
        shape(node.name, columns, Contract(fields, "refuse", "any", ordered=False))
    return columns


def _is_bindable(code: SqlCode, context: CompileContext) -> bool:
    return not isinstance(code, DeferredCode) and all(map(context.is_typed, code.reads))


def bound_query(reader: str, code: SqlCode, context: CompileContext) -> Columns | None:
    """A query's columns. None if they cannot be known, or if it is broken, which is noted."""
    if not _is_bindable(code, context):
        return None
    session, query = context.session, code.compiled
    routine, sql = query.routine, None
    if routine and routine.python:
        return routine.returns
    try:
        if routine:
            return session.describe(
                sample_call(session.definitions.body(routine, query), routine)
            ).columns
        sql = session.open(query)
        columns = session.describe(sql).columns
    except QueryError as error:
        inputs = {
            label(table): context.schemas[table] for table in code.reads if not table.is_function
        }
        problem = error.problem(code.text, sql, inputs)
        if error.lacks_file:
            context.lacking[reader].append(problem)
        # Over empty tables, a PIVOT lacks the columns that it will make. So may what follows it.
        elif (
            not query.dynamic
            or error.lacks_function
            or (is_lone_pivot(query.sql) and not error.has_no_columns)
        ):
            context.problems.append(problem)
        return None
    return None if query.dynamic else columns


def _schema(node: Node, bound: Columns | None, context: CompileContext) -> Columns | None:
    """The columns that the node's readers will see."""
    if node.routine or isinstance(node.update, Custom):
        return None
    if bound:
        columns = shape(node.name, bound, node.contract).columns
    elif node.contract and node.contract.others == "refuse":
        columns = tuple(Column(f.name, f.type or "", date64=f.date64) for f in node.contract.fields)
    else:
        return None
    typed = tuple(column for column in columns if column.type)
    if not node.inline:
        types.check_storable(typed)
    if isinstance(node.update, History) and typed == columns:
        from headrace.write.strategies.snapshot import history_columns

        columns = history_columns(node.update, columns, node.name)
    table = context.in_lake(node.table) if node.writing.accumulates or node.update else None
    if not table or table.view:
        return columns
    if node.update:  # What becomes of a changed column is settled when it runs.
        new = by_name(columns)
        return (
            *columns,
            *(column for key, column in by_name(table.columns).items() if key not in new),
        )
    whole = evolved(table.schema, typed, node.table).columns
    return whole if typed == columns else None
