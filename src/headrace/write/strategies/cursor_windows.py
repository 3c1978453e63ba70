"""A cursor's values as SQL, and windows of them.

DuckDB does the arithmetic, in the project's time zone.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from headrace.core.errors import DataError
from headrace.core.names import literal, quote
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.types import INTEGERS
from headrace.pipeline.request import Bounds
from headrace.pipeline.schema import Column, Columns
from headrace.pipeline.updates import Cursor, Grain
from headrace.write.keys import named_columns


class Window(NamedTuple):
    """From `start` up to but not including `end`, each as SQL."""

    start: str
    end: str
    #: Whether it also takes all that lies before `start`.
    is_first: bool = False
    #: Whether it also takes all that lies from `end` on, and NULL.
    is_last: bool = False
    #: If only some of it is needed, the lowest and the highest value of each such part.
    parts: tuple[tuple[str, str], ...] = ()

    def holds(self, value: str) -> str:
        """The predicate for the values that lie in it."""
        tests = [] if self.is_first else [f"{value} >= {self.start}"]
        tests += [] if self.is_last else [f"{value} < {self.end}"]
        if self.parts:
            parts = [f"{value} BETWEEN {low} AND {high}" for low, high in self.parts]
            tests.append(f"({' OR '.join(parts)})")
        within = " AND ".join(tests) or "true"
        return f"({within} OR {value} IS NULL)" if self.is_last else f"({within})"


def cursor_column(cursor: Cursor, subject: object, columns: Columns, name: str) -> Column:
    """The named column, which must suit the cursor's type."""
    [column] = named_columns(subject, columns, [name], "cursor")
    kind = types.parse(column.type).kind
    is_whole = kind in INTEGERS or kind == "DECIMAL"
    is_time = kind in ("DATE", "VARCHAR") or kind.startswith("TIMESTAMP")
    if kind != types.NULL and not (is_whole if cursor.type == "integer" else is_time):
        raise DataError(
            f'The cursor is of type {cursor.type}, but column "{column.name}" of {subject} is '
            f"{column.type}. Change cursor_type, or cast the column."
        )
    return column


class Axis:
    """The one type in which a model's cursor values are compared, and its periods."""

    def __init__(
        self, connection: Connection, cursor: Cursor, kinds: Collection[str], grain: Grain
    ) -> None:
        """`kinds` are the types of the cursor's columns, in the model and in its inputs."""
        self._connection = connection
        time = "TIMESTAMP" if types.INSTANTS.isdisjoint(kinds) else types.TIMESTAMPTZ
        self.type = "BIGINT" if cursor.type == "integer" else time
        self.grain = None if cursor.type == "integer" else grain

    def value(self, column: Column, expression: str | None = None) -> str:
        """A column's value on the axis, or that of an expression of the column's type."""
        sql = f"({expression})" if expression else quote(column.name)
        if column.type.startswith("DECIMAL"):
            sql = f"floor({sql})"
        return sql if column.type == self.type else f"{sql}::{self.type}"

    def floor(self, value: str) -> str:
        """The start of a value's period."""
        if self.type == types.TIMESTAMPTZ and self.grain in ("second", "minute", "hour"):
            # Truncating goes by the wall clock, on which an hour repeats when summer time ends.
            local = f"({value})::TIMESTAMP"
            elapsed = f"{local} - date_trunc('{self.grain}', {local})"
            return f"if(isfinite({value}), {value} - try({elapsed}), {value})"
        return f"date_trunc('{self.grain}', {value})::{self.type}" if self.grain else value

    def next(self, value: str) -> str:
        """The start of the period after a value's."""
        return f"({self.floor(value)} + {f'INTERVAL 1 {self.grain}' if self.grain else 1})"

    def ceiling(self, value: str) -> str:
        """The first start of a period from a value on."""
        return f"if({self.floor(value)} = {value}, {value}, {self.next(value)})"

    def is_finite(self, value: str) -> str:
        return f"isfinite({value})" if self.grain else f"{value} IS NOT NULL"

    def literal(self, text: str) -> str:
        return f"{literal(text)}::{self.type}"

    def constant(self, expression: str) -> str | None:
        """Evaluate an expression, and return it as a literal. None for NULL."""
        text = self.evaluate(f"({expression})::{self.type}::VARCHAR")
        return None if text is None else self.literal(text)

    def evaluate(self, expression: str) -> Any:
        return self._connection.execute(f"SELECT ({expression})")[0][0]

    def checked(self, bounds: Bounds) -> tuple[str | None, str | None]:
        """The start and the end that a user wrote, as literals."""
        for text in filter(None, (bounds.start, bounds.end)):
            if self.evaluate(f"try_cast({literal(text)} AS {self.type}) IS NULL"):
                wanted = "a date or a time" if self.grain else "a whole number"
                raise DataError(
                    f'The cursor bound "{text}" is not {wanted}. Correct it, or select only the '
                    "models that it is meant for."
                )
        start, end = (self.literal(text) if text else None for text in (bounds.start, bounds.end))
        if start and end and self.evaluate(f"{start} >= {end}"):
            raise DataError("The window's start must lie before its end, which is exclusive.")
        return start, end
