"""How to read a CSV file, where that cannot be told from its content."""

import re
from typing import Literal

from msgspec import Struct

_FLAG = re.compile(r"--(delimiter|encoding|skip|decimal|date-order|null|text|sheet|from-table)\b")
_KEYS = {
    "date-order": "csv_settings.date_order",
    "null": "csv_settings.na_values",
    "sheet": "sheet:",
    "from-table": "from_table:",
}


class CsvOptions(Struct, frozen=True):
    delimiter: str | None = None
    encoding: str | None = None
    #: The number of lines above the header.
    skip: int | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    #: Texts that mean NULL, as an empty cell does.
    null: tuple[str, ...] = ()
    #: Columns to keep as text, whatever they hold.
    text: tuple[str, ...] = ()
    #: By column, further texts that mean NULL there.
    null_in: dict[str, tuple[str, ...]] = {}
    quote: str = '"'
    #: What comes before a quote within a value. By default, another quote.
    escape: str | None = None
    #: Whether spaces after a delimiter are dropped. By default, if the header has them.
    padded: bool | None = None
    #: Whether every line end becomes a line feed, also within values. It needs an `encoding`.
    plain_line_ends: bool = False


def with_yaml_keys(message: str) -> str:
    """A reader's message with each command-line option renamed to its key in a seed or a source."""
    return _FLAG.sub(lambda flag: _KEYS.get(flag[1], f"csv_settings.{flag[1]}"), message)
