"""Comparing a table with the rows that a test expects, duplicates included."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from headrace.core.errors import DataError, counted, listed
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.rows import Rows, subquery
from headrace.engine.types import INTEGERS
from headrace.pipeline.schema import Column, by_name
from headrace.write.keys import named_columns

_SHOWN_ROWS = 5
_LOCAL_TIMES = ("DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS")

#: Numbers are exact decimals, so that no type's rounding makes two of them equal. The rest is text.
Cell = Decimal | str | None
Row = tuple[Cell, ...]


def difference(
    connection: Connection,
    subject: str,
    actual: Rows,
    expected: Rows,
    tolerance: str | None,
    all_columns: bool,
) -> str | None:
    """How the rows differ, in the expected columns. None if they do not."""
    names = [column.name for column in expected.columns]
    columns = named_columns(subject, actual.columns, names, "The expected rows")
    if all_columns and (
        others := [c.name for c in actual.columns if fold(c.name) not in by_name(columns)]
    ):
        raise DataError(f"The expected rows of {subject} lack its columns {listed(others)}.")
    pairs = list(zip(columns, expected.columns, strict=True))
    numeric = [_is_number(column) for column in columns]
    found = _fetch(connection, actual.sql, [_own_text(*pair) for pair in pairs], numeric)
    wanted = _fetch(connection, expected.sql, [_expected_text(*pair) for pair in pairs], numeric)
    extra, missing = found - wanted, wanted - found
    if tolerance and (extra or missing):
        extra, missing = _unmatched(found, wanted, Fraction(tolerance))
    if not extra and not missing:
        return None
    return _report(subject, names, found, wanted, extra, missing)


def _report(
    subject: str,
    names: Sequence[str],
    found: Counter[Row],
    wanted: Counter[Row],
    extra: Counter[Row],
    missing: Counter[Row],
) -> str:
    lines = [
        f"{subject} differs from what is expected: {counted(missing.total(), 'row')} missing, "
        f"{extra.total():,} unexpected."
    ]
    for sign, rows in (("-", missing), ("+", extra)):
        for row in list(rows)[:_SHOWN_ROWS]:
            counts = (
                f" (expected {wanted[row]}, found {found[row]})"
                if wanted[row] + found[row] > 1
                else ""
            )
            lines.append(f"  {sign} {_shown(names, row)}{counts}")
    if missing.total() == extra.total() == 1:
        cells = zip(names, *missing, *extra, strict=True)
        lines += [
            f"  {name}: expected {_cell(a)}, found {_cell(b)}" for name, a, b in cells if a != b
        ]
    return "\n".join(lines)


def _is_number(column: Column) -> bool:
    kind = types.parse(column.type).kind
    return kind in INTEGERS or kind in ("DECIMAL", "FLOAT", "DOUBLE")


def _own_text(own: Column, other: Column) -> str:
    as_time = own.type == "DATE" and other.type.startswith("TIMESTAMP")
    return f"{quote(own.name)}{f'::{other.type}' if as_time else ''}::VARCHAR"


def _expected_text(own: Column, other: Column) -> str:
    """An expected value as the actual column would write it, if that is the same value."""
    value = quote(other.name)
    if (
        _is_number(own)
        or own.type in (other.type, types.NULL)
        or (own.type == "DATE" and other.type != "VARCHAR")
    ):
        return f"{value}::VARCHAR"
    cast = f"TRY_CAST({value} AS {own.type})"
    same = f"TRY_CAST({cast} AS {other.type}) = {value}"
    if other.type == "VARCHAR" and types.parse(own.type).children:  # A cast may round within it.
        same = f"translate({cast}::VARCHAR, $$ '$$, '') = translate({value}, $$ '$$, '')"
    elif other.type == "VARCHAR" and own.type in _LOCAL_TIMES:
        same = f"TRY_CAST({value} AS TIMESTAMPTZ) = {cast}::TIMESTAMP::TIMESTAMPTZ"
    elif other.type == "VARCHAR":
        same = f"{cast} IS NOT NULL"
    return f"if({same}, {cast}::VARCHAR, {value}::VARCHAR)"


def _fetch(
    connection: Connection, sql: str, values: list[str], numeric: list[bool]
) -> Counter[Row]:
    rows = connection.execute(f"SELECT {', '.join(values)} FROM {subquery(sql)}")
    return Counter(
        tuple(
            _number(cell) if is_number else cell
            for cell, is_number in zip(row, numeric, strict=True)
        )
        for row in rows
    )


def _number(text: str | None) -> Cell:
    try:
        number = Decimal(text or "")
    except ArithmeticError:
        return text
    if number.is_nan():
        return str(number).removeprefix("-")
    return number if number.is_finite() else str(number)


def _unmatched(
    found: Counter[Row], wanted: Counter[Row], tolerance: Fraction
) -> tuple[Counter[Row], Counter[Row]]:
    """What is left of each side once as many rows as can be are paired within the tolerance."""
    rows, candidates = list(wanted.elements()), defaultdict(list)
    for index, row in enumerate(rows):
        candidates[_without_numbers(row)].append(index)
    partners: dict[int, Row] = {}

    def pair(row: Row, tried: set[int]) -> bool:
        near = [
            i
            for i in candidates[_without_numbers(row)]
            if i not in tried and _is_near(row, rows[i], tolerance)
        ]
        tried.update(near)
        for index in sorted(near, key=partners.__contains__):
            if index not in partners or pair(partners[index], tried):
                partners[index] = row
                return True
        return False

    extra = Counter(row for row in found.elements() if not pair(row, set()))
    return extra, Counter(row for index, row in enumerate(rows) if index not in partners)


def _without_numbers(row: Row) -> Row:
    return tuple(Decimal(0) if isinstance(cell, Decimal) else cell for cell in row)


def _is_near(left: Row, right: Row, tolerance: Fraction) -> bool:
    pairs = zip(left, right, strict=True)
    numbers = ((a, b) for a, b in pairs if isinstance(a, Decimal) and isinstance(b, Decimal))
    return all(abs(Fraction(a) - Fraction(b)) <= tolerance for a, b in numbers)


def _shown(names: Sequence[str], row: Row) -> str:
    return ", ".join(f"{name}={_cell(cell)}" for name, cell in zip(names, row, strict=True))


def _cell(cell: Cell) -> str:
    return "NULL" if cell is None else str(cell) if isinstance(cell, Decimal) else repr(cell)
