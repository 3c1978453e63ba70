"""How the columns of a database become the lake's, with every value kept or else refused."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.core.names import literal, quote
from headrace.engine import types
from headrace.engine.rows import Rows, selected
from headrace.pipeline.schema import Column

_MOST_DIGITS = 38
_SHOWN_LENGTH = 60


class TypeMapping(NamedTuple):
    """How values of one type travel. In each piece of SQL, `{}` stands for the value."""

    #: The type in the lake.
    type: str
    #: DuckDB's SQL for the lake's value, from what the database sent. NULL if there is none.
    parse: str = "{}"
    #: DuckDB's SQL for the way back, as text. If it errs, an unchanged row is fetched again.
    spell: str = "{}::VARCHAR"
    #: The database's SQL for what it sends.
    send: str = "{}"

    @property
    def is_free_text(self) -> bool:
        """Whether its text can hold any character, and be of any length."""
        return self.type in ("VARCHAR", "JSON", "BLOB") or self.type.endswith("]")


class RemoteColumn(NamedTuple):
    name: str
    conversion: TypeMapping
    #: The database's SQL for it, if it is not one of the table's own.
    computed: str | None = None


def cast_to(kind: str, spell: str = "{}::VARCHAR", send: str = "{}") -> TypeMapping:
    """For values whose text DuckDB reads as it is."""
    return TypeMapping(kind, f"TRY_CAST({{}} AS {kind})", spell, send)


def filled(template: str, value: str) -> str:
    return template.replace("{}", value)


def decimal_type(whole_digits: int, scale: int) -> str | None:
    """The type for decimals whose size only their values tell. None if they are too long."""
    return f"DECIMAL({_MOST_DIGITS},{scale})" if whole_digits + scale <= _MOST_DIGITS else None


TEXT = TypeMapping("VARCHAR")
#: Between an instant and its time in UTC, whatever the zone of the session.
UTC_INSTANT = "make_timestamptz(epoch_us(TRY_CAST({} AS TIMESTAMP)))"
UTC_CLOCK = "make_timestamp(epoch_us({}))"


def raw_name(index: int) -> str:
    """What a column is called between the database and `parsed`."""
    return f"c{index}"


def parsed(raw: str, columns: Sequence[RemoteColumn], key: Sequence[str], subject: str) -> Rows:
    """Typed rows from a SELECT of what was sent. Reading a value that does not fit is an error.

    The error names the row by `key`, or else by its first columns.
    """
    shown = [
        f"coalesce(left({raw_name(n)}::VARCHAR, {_SHOWN_LENGTH}), 'NULL')"
        for n in range(len(columns))
    ]
    naming = [n for n, column in enumerate(columns) if column.name in key]
    row = " || ', ' || ".join(
        f"{literal(f'{columns[n].name} = ')} || {shown[n]}"
        for n in naming or range(min(3, len(columns)))
    )

    def value(index: int, column: RemoteColumn) -> str:
        sent, conversion = raw_name(index), column.conversion
        if conversion.parse == "{}":
            return sent
        pieces = (
            literal(f'Column "{column.name}" of {subject} is {conversion.type}, but holds "'),
            shown[index],
            literal('" in the row with '),
            row,
            literal(f". {KEEP_AS_TEXT}"),
        )
        failure = f"CASE WHEN {sent} IS NOT NULL THEN error({' || '.join(pieces)}) END"
        return f"coalesce({filled(conversion.parse, sent)}, {failure})"

    select = ", ".join(f"{value(n, c)} AS {quote(c.name)}" for n, c in enumerate(columns))
    typed = (Column(c.name, types.canonical(c.conversion.type)) for c in columns)
    return Rows(selected(select, raw), tuple(typed))


KEEP_AS_TEXT = (
    "Correct the value, or keep the column as text: with --text in an import, or `type: VARCHAR` "
    "in a source's columns."
)
