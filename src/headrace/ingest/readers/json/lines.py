"""Reading regular JSON Lines with Arrow's parser, which is several times as quick as Python's.

Arrow is told the types, and refuses a repeated key, an unknown key and a value of another kind. It
would round a long number, so the digits of fractions are checked apart.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import msgspec
import pyarrow as pa
import pyarrow.json

from headrace.ingest.files.text import MAX_ROW_BYTES
from headrace.ingest.readers.json.parser import fraction

_BLOCK_BYTES = 2**20
_NULL = msgspec.Raw(b"null")
_ExactInteger = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]
_DOUBLES = msgspec.json.Decoder(list[_ExactInteger | float | None])


def blocks(path: Path) -> Iterator[bytes]:
    """Whole lines, about a megabyte at a time. Raises ValueError at a longer line than that."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            if len(rest := file.readline(MAX_ROW_BYTES // 8)) == MAX_ROW_BYTES // 8:
                raise ValueError("The file is not in lines.")
            yield block + rest


class LineParser:
    """Parses lines whose keys and values all fit one schema."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema
        self._row = pa.struct(schema)
        self._decoder = msgspec.json.Decoder(_doubles_as_text(self._row))
        self._options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error")

    def table(self, block: bytes) -> pa.Table | None:
        """The rows, or None unless the schema keeps every one of their values exactly."""
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        try:
            rows = self._decoder.decode_lines(block)  # It is stricter on syntax than Arrow is.
            if not all(map(_are_doubles, _numbers(rows, self._row))):
                return None
            table = pyarrow.json.read_json(pa.BufferReader(block), reading, self._options)
            table.validate(full=True)
        except (msgspec.DecodeError, pa.ArrowException, ValueError, RecursionError):
            return None
        return table if len(table) == len(rows) else None


def _has_doubles(kind: pa.DataType) -> bool:
    return kind == pa.float64() or any(
        _has_doubles(kind.field(index).type) for index in range(kind.num_fields)
    )


def _with_doubles(struct: pa.StructType) -> dict[str, pa.Field]:
    """The fields that hold doubles, each under a name that Python allows."""
    return {f"f{index}": field for index, field in enumerate(struct) if _has_doubles(field.type)}


def _doubles_as_text(struct: pa.StructType) -> Any:
    """A type for msgspec that keeps the text of each double, and skips all other values."""

    def nullable(kind: pa.DataType) -> Any:
        if pa.types.is_list(kind):
            return list[nullable(kind.value_type)] | None  # type: ignore[misc]
        return _doubles_as_text(kind) | None if pa.types.is_struct(kind) else msgspec.Raw

    fields = [
        (
            name,
            nullable(f.type),
            msgspec.field(name=f.name, default=None if f.type.num_fields else _NULL),
        )
        for name, f in _with_doubles(struct).items()
    ]
    return msgspec.defstruct("Doubles", fields, gc=False)


def _numbers(values: list[Any], kind: pa.DataType) -> Iterator[list[msgspec.Raw]]:
    """The texts of each column, field or list of doubles."""
    if not (pa.types.is_list(kind) or pa.types.is_struct(kind)):
        yield values
        return
    present = list(filter(None, values))
    if pa.types.is_list(kind):
        yield from _numbers(list(chain.from_iterable(present)), kind.value_type)
    else:
        for name, field in _with_doubles(kind).items():
            yield from _numbers(list(map(attrgetter(name), present)), field.type)


def _are_doubles(texts: Sequence[Any]) -> bool:
    """Whether no number loses a digit as a double. Most are spelled just as a double prints."""
    written = b",".join(texts)
    printed = msgspec.json.encode(_DOUBLES.decode(b"[%b]" % written))[1:-1]
    if printed == written:
        return True
    others = set(written.split(b",")) - set(printed.split(b","))
    # Arrow reads the integer -0 with its sign.
    return b"-0" not in others and all(type(fraction(text.decode())) is float for text in others)
