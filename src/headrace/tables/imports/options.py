"""What a user can say about a CSV file that the file itself leaves open."""

from typing import Literal

from msgspec import Struct


class CsvOptions(Struct, frozen=True):
    delimiter: str | None = None
    encoding: str | None = None
    #: The number of lines above the header.
    skip: int | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    #: What stands for NULL, besides nothing at all.
    null: tuple[str, ...] = ()
    #: Columns to keep as text, whatever they hold.
    text: tuple[str, ...] = ()
