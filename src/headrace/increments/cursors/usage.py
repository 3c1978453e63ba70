"""Which columns of an input a model reads. Each answer is folded names, or None for all."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from headrace.core.names import TableName, fold, quote
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.pipeline.code import PythonCode, Query
from headrace.pipeline.nodes import label
from headrace.pipeline.schema import Columns, by_name
from headrace.sql import trees
from headrace.sql.reads import columns_used
from headrace.sql.reasons import RunWhole
from headrace.write.contracts import shape

_MARK = "__headrace_column_"


def read_by_sql(
    session: Session, query: Query, table: TableName, columns: Columns
) -> set[str] | None:
    """Those that the query names, and those that DuckDB's plan needs, as for a `*`.

    The plan alone is not enough: it leaves out what today's lookups or clock make needless.
    """
    if query.dynamic:
        return None
    marked = ", ".join(
        f"concat('{_MARK}{position}_', n)::{column.type} AS {quote(column.name)}"
        for position, column in enumerate(columns)
    )
    stand_in = Query(f"SELECT {marked} FROM range(1000) marked(n)", query.namespace)
    try:
        view = session.definitions.view(replace(query, inlined=((table, stand_in),)))
        [(plan,)] = session.execute(
            "SELECT json_serialize_plan(?, optimize := true)::VARCHAR", f"FROM {view}"
        )
        named, _ = columns_used({"query": trees.parse(session, query.sql)}, table.name)
    except (QueryError, RunWhole, RecursionError):
        return None
    needed = {fold(columns[int(each)].name) for each in re.findall(rf"{_MARK}(\d+)_", plan)}
    return needed | named if needed and "EMPTY_RESULT" not in plan else None


def read_by_python(code: PythonCode, table: TableName, columns: Columns) -> set[str] | None:
    """Those that its arguments declare, or filter by."""
    read: set[str] = set()
    for each in code.inputs:
        if each.table == table:
            read |= by_name(shape(label(table), columns, each.projection).columns).keys()
            if each.filter:
                if re.search(r"[*#]|columns\b", text := fold(each.filter.text.text)):
                    return None
                read |= spelled_in([text], columns)
    return read


def spelled_in(expressions: Iterable[str], columns: Columns) -> set[str]:
    """Those whose names occur in some SQL, whatever they mean there."""
    text = fold(" ".join(expressions)).replace('""', '"')
    return {key for key in by_name(columns) if re.search(rf"(?<!\w){re.escape(key)}(?!\w)", text)}
