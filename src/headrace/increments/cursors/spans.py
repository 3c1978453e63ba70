"""Tests and comparisons of an input's rows by their cursor."""

from headrace.core.names import literal, quote
from headrace.engine.rows import subquery
from headrace.engine.session import Session
from headrace.increments.changes import RowChange, difference, union
from headrace.pipeline.schema import Column, Columns


class Spans:
    """Each `rows` is a SELECT of `columns`."""

    def __init__(self, session: Session, columns: Columns, cursor: Column) -> None:
        self.session, self.columns, self.cursor = session, columns, cursor
        name = quote(cursor.name)
        self.value = f"{name}::TIMESTAMPTZ" if cursor.type == "VARCHAR" else name
        self.is_time = cursor.type.startswith(("DATE", "TIMESTAMP", "VARCHAR"))
        #: For an integer cursor, each value is a day.
        self.day = f"{self.value}::DATE" if self.is_time else name

    def lowest(self, rows: str) -> str:
        return f"(SELECT min({self.value}) FROM {subquery(rows)})"

    def highest(self, rows: str) -> str:
        return f"(SELECT max({self.value}) FROM {subquery(rows)})"

    def within(self, rows: str) -> str:
        return f"{self.value} BETWEEN {self.lowest(rows)} AND {self.highest(rows)}"

    def holds(self, condition: str) -> bool:
        return bool(self.session.execute(f"SELECT {condition}")[0][0])

    def on_days_of(self, others: str, rows: str) -> str:
        """The rows on the days of some others. A lower bound spares the files of earlier days."""
        [(first, has_null)] = self.session.execute(
            f"SELECT min({self.day})::VARCHAR, bool_or({self.value} IS NULL) FROM ({others})"
        )
        test = shares(self.day, others)
        if not has_null and self.cursor.type != "VARCHAR":
            test += f" AND {self.value} >= {literal(first)}::{self.cursor.type}"
        return where(rows, test)

    def after(self, rows: str | None, change: RowChange) -> str | None:
        parts = [change.added.sql] if change.added.count else []
        if rows and change.removed.count:
            touched = shares(quote(self.cursor.name), change.removed.sql)
            parts += [where(rows, f"NOT {touched}"), self.spared(rows, change)]
        elif rows:
            parts.append(rows)
        return union(parts, self.columns) if parts else None

    def spared(self, rows: str, change: RowChange) -> str:
        """The rows that stay, of those that share a cursor value with a removed one."""
        touched = where(rows, shares(quote(self.cursor.name), change.removed.sql))
        return difference(self.session, self.columns, [change.removed.sql], [touched]).added.sql


def where(rows: str, test: str) -> str:
    return f"FROM {subquery(rows)} WHERE {test}"


def shares(expression: str, rows: str) -> str:
    """Whether an expression has a value, NULL included, that it has in some other rows."""
    values = f"SELECT {expression} AS __value FROM {subquery(rows)}"
    return f"EXISTS (FROM ({values}) WHERE __value IS NOT DISTINCT FROM {expression})"
