"""The objects in a JSON file of any size and layout, with no digit or key lost."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

from headrace.core.errors import DataError
from headrace.core.names import fold
from headrace.engine.types import DIGITS_OF_A_DOUBLE
from headrace.ingest.files.text import HAS_NUL, MAX_ROW_BYTES

Record = dict[str, Any]

_CHUNK_CHARACTERS = 2**20
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")


def fraction(text: str) -> float | Decimal:
    """A float if the text is how a double is printed, and otherwise every digit."""
    value = float(text)
    if len(text) <= DIGITS_OF_A_DOUBLE and 1e-300 < abs(value) < 1e300:
        return value
    if repr(value) == text:
        return value
    exact = Decimal(text)
    return value if exact in (Decimal(repr(value)), Decimal(f"{value:.17g}")) else exact


class _RepeatedKey(ValueError):
    """Its argument is a key that one object has twice."""


def _object(pairs: list[tuple[str, Any]]) -> Record:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise _RepeatedKey(key)
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=fraction, parse_constant=Decimal)


class JsonText:
    """Parses objects that follow each other, as in JSON Lines, or that lie in top-level arrays."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._lines_before = 0
        self._checked: tuple[str, ...] = ()

    def batches(self) -> Iterator[list[Record]]:
        """The objects, about a megabyte at a time."""
        text = self._text
        rows: list[Record] = []
        for row in self._objects():
            if self._text is not text and rows:
                yield rows
                rows = []
            text = self._text
            rows.append(row)
        yield rows

    def _objects(self) -> Iterator[Record]:
        while opening := self._peek():
            if opening != "[":
                yield self._row(opening)
                continue
            self._at += 1
            following = self._peek()
            while following != "]":
                yield self._row(following)
                following = self._peek()
                if following == ",":
                    self._at += 1
                    following = self._peek()
                elif following != "]":
                    raise self._unexpected(following, "a comma or a closing ]")
            self._at += 1

    def _row(self, opening: str) -> Record:
        if opening != "{":
            raise self._unexpected(opening, 'an object such as {"id": 1}')
        row, end = self._decoded()
        if (keys := tuple(row)) != self._checked:
            spellings: dict[str, str] = {}
            for key in keys:
                if (other := spellings.setdefault(fold(key), key)) != key:
                    raise self._fault(
                        f'has the keys "{other}" and "{key}", which name one column. Rename one'
                    )
            self._checked = keys
        self._at = end
        return row

    def _decoded(self) -> tuple[Record, int]:
        while True:
            try:
                return _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = "Unterminated" in error.msg or len(self._text) - error.pos < 16
                if is_cut and len(self._text) - self._at > MAX_ROW_BYTES:
                    size = MAX_ROW_BYTES // 2**20
                    raise self._fault(f"is over {size} MB. Make each row an object") from None
                if is_cut and self._read_more():
                    continue
                if "Unterminated" in error.msg or not self._text[error.pos :].strip():
                    raise self._fault("is cut short. Complete or remove it") from None
                place = f"line {self._lines_before + error.lineno}"
                cause = error.msg.removesuffix(" at")
                raise self._fault(f"is not valid JSON: {cause} on {place}") from None
            except RecursionError:
                raise self._fault("is nested too deeply") from None
            except _RepeatedKey as key:
                raise self._fault(f'has the key "{key}" twice. Rename or remove one') from None
            except (ValueError, ArithmeticError):
                raise self._fault("has too long a number") from None

    def _peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _read_more(self) -> bool:
        more = self._file.read(max(_CHUNK_CHARACTERS, len(self._text) - self._at))
        if more:
            self._lines_before = self._line() - 1
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _line(self) -> int:
        return self._lines_before + self._text.count("\n", 0, self._at) + 1

    def _fault(self, what: str) -> DataError:
        return DataError(f"The object on line {self._line()} {what}.")

    def _unexpected(self, found: str, wanted: str) -> DataError:
        if not found:
            return DataError(f"It is cut short on line {self._line()}, inside an array.")
        start = self._text[self._at : self._at + 20].partition("\n")[0]
        if "\0" in start:
            return DataError(HAS_NUL)
        return DataError(f"Line {self._line()} has {start!r} where {wanted} must be.")
