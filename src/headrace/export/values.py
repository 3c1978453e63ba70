"""Converting columns for a destination. A value that it cannot hold exactly is an error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from headrace.core.errors import DataError, HeadraceError
from headrace.core.names import quote
from headrace.engine import types
from headrace.engine.rows import subquery
from headrace.engine.session import Session
from headrace.export.files import as_json
from headrace.export.writer import Transfer
from headrace.pipeline.schema import Column

BATCH_ROWS = 8192
_SHOWN_LENGTH = 60


class Conversion(NamedTuple):
    """How a column is written. `value` and `unfit` are DuckDB expressions of that column."""

    #: As the destination spells it.
    type: str
    value: str
    #: True for a value that the destination cannot hold, with the reason and the way out.
    unfit: str | None = None
    advice: str = ""

    @property
    def checked(self) -> str:
        """The value, in a query that fails if it is unfit. `explained` then finds the row."""
        if not self.unfit:
            return self.value
        return f"CASE WHEN {self.unfit} THEN error('A value does not fit.') ELSE {self.value} END"


@contextmanager
def explained(
    session: Session, transfer: Transfer, conversions: Sequence[Conversion]
) -> Iterator[None]:
    """If a query of checked values fails, name the column and the row that were at fault."""
    try:
        yield
    except HeadraceError as error:
        for column, conversion in zip(transfer.rows.columns, conversions, strict=True):
            if conversion.unfit and (found := _first(session, transfer, column, conversion.unfit)):
                raise DataError(f"{found} {conversion.advice}") from error
        raise


def _first(session: Session, transfer: Transfer, column: Column, condition: str) -> str | None:
    numbered = (
        f"SELECT row_number() OVER (), {condition}, {quote(column.name)} "
        f"FROM {subquery(transfer.rows.sql)}"
    )
    for row, value in session.execute(
        f"SELECT n, v::VARCHAR FROM ({numbered}) AS numbered(n, unfit, v) WHERE unfit LIMIT 1"
    ):
        shown = repr(value[:_SHOWN_LENGTH]) + ("..." if len(value) > _SHOWN_LENGTH else "")
        return f'Column "{column.name}" of {transfer.table} has {shown} in row {row:,}.'
    return None


def fetched(session: Session, values: Sequence[str], rows: str) -> Iterator[list[tuple[Any, ...]]]:
    """Stream some expressions of a SELECT's rows, in batches."""
    with session.cursor() as cursor:
        cursor.execute(f"SELECT {', '.join(values)} FROM {subquery(rows)}")
        while batch := cursor.fetchmany(BATCH_ROWS):
            yield batch


def as_text(column: Column) -> str:
    """A column as text that loses nothing: JSON if it is nested, and instants in UTC."""
    name, of = quote(column.name), types.parse(column.type)
    if of.children:
        plain = types.outgoing(column, types.in_parquet)
        return f"to_json({as_json(plain, types.parse(types.in_parquet(column)))})::VARCHAR"
    return scalar_text(name, of)


def scalar_text(value: str, of: types.Type) -> str:
    if of.kind == types.TIMESTAMPTZ:  # An infinite one has no epoch.
        return f"coalesce(make_timestamp(epoch_us({value}))::VARCHAR || '+00', {value}::VARCHAR)"
    return f"{value}::VARCHAR"


def as_double(value: str, of: types.Type) -> str:
    """The double nearest to a number's digits, so that the FLOAT 0.1 stays 0.1."""
    return value if of.kind == "DOUBLE" else f"{value}::VARCHAR::DOUBLE"


def fits_double(value: str, of: types.Type) -> str:
    """Whether the shortest digits of `as_double` are those of a decimal or an integer."""
    if 0 < of.whole_digits + of.scale <= types.DIGITS_OF_A_DOUBLE:
        return "true"
    digits = f"trim(replace({value}::VARCHAR, '.', ''), '-0')"
    exact = f"TRY_CAST({as_double(value, of)}::VARCHAR AS {of.sql}) IS NOT DISTINCT FROM {value}"
    return f"({value} IS NULL OR length({digits}) <= {types.DIGITS_OF_A_DOUBLE} OR {exact})"
