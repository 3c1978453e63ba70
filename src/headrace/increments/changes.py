"""The rows that a table lost and gained. Rows are counted, so a repeated row changes each time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from headrace.core.names import quote
from headrace.engine.rows import no_rows, subquery
from headrace.engine.session import Session
from headrace.pipeline.schema import Column, Columns
from headrace.sql.scopes import compares_exactly

_COUNT = "__headrace_count"


@dataclass(frozen=True)
class Batch:
    """A SELECT of rows that the session holds, and their number."""

    sql: str
    count: int


@dataclass(frozen=True)
class RowChange:
    """No row is on both sides."""

    removed: Batch
    added: Batch

    @property
    def count(self) -> int:
        return self.removed.count + self.added.count


def names(columns: Iterable[Column]) -> str:
    return ", ".join(quote(column.name) for column in columns)


def union(selects: Iterable[str], columns: Columns) -> str:
    """The rows of some SELECTs, under the names of `columns`."""
    parts = [f"FROM {subquery(sql)} AS part({names(columns)})" for sql in selects]
    return " UNION ALL ".join(parts) or no_rows(columns)


def held(session: Session, sql: str) -> Batch:
    """Run a SELECT once. DuckDB then knows its size and its bounds, and plans joins by them."""
    table = session.work_name()
    [(count,)] = session.execute(f"CREATE TABLE {table} AS FROM {subquery(sql)}")
    return Batch(f"FROM {table}", count)


def difference(
    session: Session, columns: Columns, old: Sequence[str], new: Sequence[str]
) -> RowChange:
    """The change from the rows of some SELECTs to those of others."""
    if not old or not new:
        removed, added = (
            held(session, union(side, columns)) if side else Batch(no_rows(columns), 0)
            for side in (old, new)
        )
        return RowChange(removed, added)
    values = [
        name if compares_exactly(c.type) else f"any_value({name}) AS {name}"
        for c in columns
        if (name := quote(c.name))
    ]
    groups = map(identity, columns)
    signed = " UNION ALL ".join(
        f"SELECT *, {sign} AS {_COUNT} FROM ({union(side, columns)})"
        for sign, side in ((-1, old), (1, new))
    )
    net = held(
        session,
        f"SELECT {', '.join(values)}, sum({_COUNT})::BIGINT AS {_COUNT} FROM ({signed}) "
        f"GROUP BY {', '.join(groups)} HAVING sum({_COUNT}) <> 0",
    )
    removed, added = (
        held(
            session,
            f"SELECT {names(columns)} FROM (SELECT *, unnest(range({sign}{_COUNT})) "
            f"FROM ({net.sql}) WHERE {sign}{_COUNT} > 0)",
        )
        for sign in "-+"
    )
    return RowChange(removed, added)


def identity(column: Column) -> str:
    """Text tells apart the values that compare equal, such as 0.0 and -0.0."""
    name = quote(column.name)
    if column.type in ("FLOAT", "DOUBLE"):  # Parquet's dictionaries do not keep the sign of a NaN.
        return f"replace({name}::VARCHAR, '-nan', 'nan')"
    return name if compares_exactly(column.type) else f"{name}::VARCHAR"
