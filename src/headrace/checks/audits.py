"""Running an audit."""

from typing import NamedTuple

from headrace.core.errors import counted
from headrace.core.names import quote
from headrace.core.results import Preview
from headrace.engine.previews import preview, sample_text
from headrace.engine.session import Session
from headrace.lake.format.objects import ArrowTable, Statistics, TableVersion
from headrace.pipeline.checks import Audit, given_name
from headrace.pipeline.code import Query
from headrace.pipeline.nodes import label
from headrace.pipeline.schema import Column
from headrace.write.keys import named_columns

#: From here on it pays to read a column's bounds for a bitmap.
_MANY_ROWS = 100_000
#: A bitmap is tried before hashing if it takes at most this many bits a row.
_BITS_PER_ROW = 64
_MAX_BITS = 10**9  # DuckDB's limit.
_ROWS_KEPT = 50


class Violation(NamedTuple):
    message: str
    #: The first rows that fail, which the run records.
    rows: Preview


def violation(
    session: Session, audit: Audit, table: TableVersion | ArrowTable | None
) -> Violation | None:
    """Run an audit, and describe its failure with sample rows. None if it passes."""
    name = given_name(audit)
    if audit.code:
        where = f" on {label(audit.table)}" if audit.table else ""
        where += f', column "{audit.column}"' if audit.column else ""
        return _report(session, audit, f"Audit {name} failed{where}: it found", "row")
    assert table and audit.table and audit.column
    [column] = named_columns(label(audit.table), table.columns, [audit.column], audit.name)
    known = _statistics(session, table, column)
    if audit.name == "not_null" and known is not None and not any(each.nulls for each in known):
        return None
    failed = f'Audit {name} failed: column "{column.name}" of {label(audit.table)}'
    if audit.name == "not_null":
        return _report(session, audit, f"{failed} is NULL in", "row")
    if is_unique_by_bitmap(session, session.mount(audit.table), column, table.rows or 0, known):
        return None
    return _report(session, audit, f"{failed} repeats", "value")


def offenders(session: Session, audit: Audit) -> str:
    """A SELECT of the rows, or the repeated values, that fail an audit."""
    return session.open(query_of(audit))


def query_of(audit: Audit) -> Query:
    if audit.code:
        return audit.code.compiled
    assert audit.table and audit.column
    source, value = audit.table.sql, quote(audit.column)
    sql = (
        f"FROM {source} WHERE {value} IS NULL"
        if audit.name == "not_null"
        else f"SELECT {value}, count(*) AS occurrences FROM {source} WHERE {value} IS NOT NULL "
        "GROUP BY 1 HAVING count(*) > 1"
    )
    return Query(sql, audit.table.namespace, (audit.table,))


def _report(session: Session, audit: Audit, opening: str, unit: str) -> Violation | None:
    sql = offenders(session, audit)
    if not (count := session.count(sql)):
        return None
    rows = preview(session, session.describe(sql), _ROWS_KEPT)
    return Violation(f"{opening} {counted(count, unit)}.\n{sample_text(rows)}", rows)


def _statistics(
    session: Session, table: TableVersion | ArrowTable, column: Column
) -> list[Statistics] | None:
    """A column's statistics in each file. None if some file has none."""
    if isinstance(table, ArrowTable) or table.view:
        return None
    number = table.schema.ids[table.columns.index(column)]
    found = [file.statistics.get(str(number)) for file in session.lake.files(table)]
    return list(filter(None, found)) if all(found) else None


def is_unique_by_bitmap(
    session: Session, source: str, column: Column, rows: int, known: list[Statistics] | None = None
) -> bool:
    """A proof for dense integer keys, several times as fast as hashing. False proves nothing."""
    if column.type not in ("INTEGER", "BIGINT"):
        return False
    value = quote(column.name)
    if known and all(each.lower and each.upper for each in known):
        bounds = [int(text) for each in known for text in (each.lower, each.upper) if text]
        low, high = min(bounds), max(bounds)
    elif rows < _MANY_ROWS:
        return False
    else:
        [(low, high)] = session.execute(f"SELECT min({value}), max({value}) FROM {source}")
    if low is None or high - low >= min(rows * _BITS_PER_ROW, _MAX_BITS):
        return False
    bitmap = f"bitstring_agg({value}, '{low}'::{column.type}, '{high}'::{column.type})"
    [(unique,)] = session.execute(f"SELECT bit_count({bitmap}) = count({value}) FROM {source}")
    return bool(unique)
