"""A set of keys as a filter that DuckDB can push down to the statistics of row groups."""

from dataclasses import dataclass

from headrace.core.names import literal, quote
from headrace.engine import types
from headrace.engine.rows import subquery
from headrace.engine.session import Session
from headrace.increments.changes import held, names
from headrace.pipeline.schema import Column, Columns
from headrace.sql.scopes import compares_exactly

#: The types whose text is read back as the same value, whatever the session's settings.
_BOUNDED = ("INT", "INTEGER", "DECIMAL", "DATE", "TIMESTAMP", types.TIMESTAMPTZ, "VARCHAR", "UUID")
#: Each value of a list costs time to plan, at every scan that the list reaches.
_MOST_LISTED = 2000
_KEY = "__headrace_key"


@dataclass(frozen=True)
class Keys:
    """NULL is a value like any other. With no columns, every row has the one key."""

    columns: Columns
    sql: str
    count: int
    #: Conditions on single columns that every row with one of the keys meets.
    bounds: tuple[str, ...] = ()

    def among(self, sql: str, listed: str | None = None) -> str:
        """The rows of a SELECT that have one of the keys."""
        bounds = " AND ".join([*self.bounds, *filter(None, [listed])]) or "true"
        return self._joined("SEMI", f"FROM {subquery(sql)} WHERE {bounds}")

    def outside(self, sql: str) -> str:
        return self._joined("ANTI", sql)

    def through(self, sql: str, origin: str, column: Column) -> str:
        """The rows of a SELECT for which an expression has a value that a key has in `column`."""
        values = f"SELECT {quote(column.name)} AS {_KEY} FROM ({self.sql})"
        return (
            f"FROM {subquery(sql)} SEMI JOIN ({values}) ON ({origin}) IS NOT DISTINCT FROM {_KEY}"
        )

    def listed(self, session: Session) -> str | None:
        """A condition that lists one column's values: unlike a join, it passes a GROUP BY."""
        columns = [column for column in self.columns if _is_bounded(column)]
        if not columns or self.count > _MOST_LISTED:
            return None
        lists = ", ".join(f"list(DISTINCT {quote(column.name)}::VARCHAR)" for column in columns)
        [found] = session.execute(f"SELECT {lists} FROM ({self.sql})")
        column, values = max(zip(columns, found, strict=True), key=lambda pair: len(pair[1] or ()))
        texts = [_value(each, column) for each in values or () if each is not None]
        if not texts or any("\0" in text for text in texts):
            return None
        return _or_null(column, f"IN ({', '.join(texts)})", None in values)

    def _joined(self, kind: str, sql: str) -> str:
        quoted = [quote(column.name) for column in self.columns]
        same = " AND ".join(f"own.{name} IS NOT DISTINCT FROM keys.{name}" for name in quoted)
        return f"FROM {subquery(sql)} own {kind} JOIN ({self.sql}) keys ON {same or 'true'}"


def keys_of(session: Session, columns: Columns, sql: str) -> Keys:
    """The values that some columns have in a SELECT."""
    found = held(session, f"SELECT DISTINCT {names(columns) or 'true'} FROM {subquery(sql)}")
    bounded = [column for column in columns if _is_bounded(column)]
    if not bounded or not found.count:
        return Keys(columns, found.sql, found.count)
    ranges = ", ".join(
        f"(min({name})::VARCHAR, max({name})::VARCHAR, count({name}) < count(*))"
        for name in (quote(column.name) for column in bounded)
    )
    [row] = session.execute(f"SELECT {ranges} FROM ({found.sql})")
    bounds = tuple(
        _or_null(column, f"BETWEEN {_value(low, column)} AND {_value(high, column)}", has_null)
        for column, (low, high, has_null) in zip(bounded, row, strict=True)
        if low is not None and "\0" not in low + high
    )
    return Keys(columns, found.sql, found.count, bounds)


def _is_bounded(column: Column) -> bool:
    return compares_exactly(column.type) and types.parse(column.type).kind.endswith(_BOUNDED)


def _value(text: str, column: Column) -> str:
    return f"{literal(text)}::{column.type}"


def _or_null(column: Column, test: str, has_null: bool) -> str:
    name = quote(column.name)
    return f"({name} {test} OR {name} IS NULL)" if has_null else f"{name} {test}"
