"""The built-in audits."""

from headrace.engine.connection import Rows, subquery
from headrace.engine.session import Session
from headrace.graph.errors import DataError, counted
from headrace.graph.names import fold, quote
from headrace.graph.nodes import Audit, label
from headrace.graph.schema import Column, by_name, no_such_column
from headrace.lake.objects import ArrowTable, TableVersion
from headrace.tables.previews import preview, sample_text

#: From here on it pays to try whether a column is in order before hashing it.
_MANY_ROWS = 100_000


def violation(session: Session, audit: Audit, table: TableVersion | ArrowTable) -> str | None:
    """What is wrong with a table by an audit, with samples. None if it passes."""
    column = by_name(table.columns).get(fold(audit.column))
    if not column:
        raise DataError(no_such_column(label(audit.table), audit.column, table.columns))
    if audit.name == "not_null" and _null_count(session, table, column) == 0:
        return None
    source, value = session.mount(audit.table), quote(column.name)
    if audit.name == "not_null":
        offenders = f"FROM {source} WHERE {value} IS NULL"
        finding = "is NULL in {}"
    elif (table.rows or 0) >= _MANY_ROWS and _is_ascending(session, source, value):
        return None
    else:
        offenders = (
            f"SELECT {value}, count(*) AS occurrences FROM {source} WHERE {value} IS NOT NULL "
            "GROUP BY 1 HAVING count(*) > 1"
        )
        finding = "repeats {}"
    [(count,)] = session.execute(f"SELECT count(*) FROM {subquery(offenders)}")
    if not count:
        return None
    rows: Rows = session.describe(offenders)
    amount = counted(count, "row" if audit.name == "not_null" else "value")
    return (
        f'Audit {audit.name} failed: column "{column.name}" of {label(audit.table)} '
        f"{finding.format(amount)}.\n{sample_text(preview(session, rows))}"
    )


def _null_count(session: Session, table: TableVersion | ArrowTable, column: Column) -> int | None:
    """From the statistics that writing gave, where every file has them."""
    if isinstance(table, ArrowTable) or table.view:
        return None
    number = table.schema.ids[table.columns.index(column)]
    found = [file.statistics.get(str(number)) for file in session.lake.files(table)]
    return sum(each.nulls for each in found if each) if all(found) else None


def _is_ascending(session: Session, source: str, value: str) -> bool:
    return not session.execute(
        f"SELECT 1 FROM {source} WHERE {value} IS NOT NULL "
        f"QUALIFY {value} <= lag({value}) OVER () LIMIT 1"
    )
