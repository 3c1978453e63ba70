"""The grammar of a header block, such as `MODEL (key value, ...);`."""

import re
from operator import itemgetter
from typing import Any

from headrace.core.errors import Place, ProjectError
from headrace.core.sql_text import SqlText
from headrace.project.syntax.documents import MAX_NESTING
from headrace.project.syntax.options import Call, Number, Options

_TOKEN = re.compile(
    r'''(?:\s|--[^\n]*|/\*.*?\*/)*+
    (?P<token>""".*?"{3,5}|"(?:[^"\\]|\\.|"")*+"|'(?:[^'\\]|\\.|'')*+'
    |(?:\$\{[^{}\s]*\}|[^\s,()\[\]{};"'])+|.|\Z)''',
    re.VERBOSE | re.DOTALL,
)
_PUNCTUATION = frozenset(("", *"()[]{},;'\""))
_ESCAPE = re.compile(r"""\\([\\'"])""")
_NUMBER = re.compile(r"(?P<whole>-?(0|[1-9]\d{0,37}))|-?\d*\.\d+")
_WORDS = {"true": True, "false": False, "null": None}
#: Top-level keys that hold data, in which `type` and `audits` are keys like any other.
_DATA_KEYS = ("value", "members", "constants", "enums")
_TYPE_WORDS = {"with", "without", "time", "zone", "precision", "varying"}


class Braced(list[Any]):
    """A set, such as `{1, 2}`, in the order in which it was written."""


class Block:
    """Reads `key value, ...);`, where a value may be a list or options of its own."""

    def __init__(self, sql: SqlText, position: int, keyword: str) -> None:
        self._sql, self._end, self._keyword = sql, position, keyword
        self._opening = sql.place(position)
        self._start = position
        #: The place of an offset at or before the token's, from which lines are counted on.
        self._counted = position, self._opening
        self._is_in_data = False
        self._advance()

    def read(self) -> tuple[Options, int]:
        options = self._entries(1)
        if self._token != ";":
            raise self._error(f'";" after the {self._keyword} block')
        options.place = self._opening
        return options, self._end

    def _advance(self) -> None:
        match = _TOKEN.match(self._sql.text, self._end)
        assert match, "the pattern matches anywhere"
        self._token, (self._start, self._end) = match["token"], match.span("token")

    def _take(self) -> str:
        token = self._token
        self._advance()
        return token

    @property
    def _place(self) -> Place:
        offset, place = self._counted
        if lines := self._sql.text.count("\n", offset, self._start):
            place = Place(place.path, place.line + lines)
        self._counted = self._start, place
        return place

    def _error(self, wanted: str) -> ProjectError:
        found = f"`{self._token[:40]}`" if self._token else "the end of the file"
        if self._token in ("'", '"'):
            found = "a quote that is never closed"
        message = f"Expected {wanted}, but found {found}. Write {self._keyword} (key value, ...);"
        last = self._sql.place(len(self._sql.text.rstrip()))
        return ProjectError(message, place=min(self._place, last))

    def _entries(self, depth: int, of_types: bool = False) -> Options:
        options = Options(self._place)
        while self._token != ")":
            place, key = self._place, self._scalar("a key or `)`")
            if self._token.startswith(("=", ":")) or key.endswith(":") or "=" in key:
                name = re.split("[=:]", key)[0]
                message = f'Write "{name}" and its value with only a space between.'
                raise ProjectError(message, place=place)
            value: Any = None
            self._is_in_data = key in _DATA_KEYS if depth == 1 else self._is_in_data
            if (of_types or (depth, key) == (1, "returns")) and self._token[:1] not in ("'", '"'):
                value = self._up_to_separator()
            elif self._token not in (",", ")") or depth == 1:
                value = self._value(key, depth)
                if key == "outside" and self._token not in (",", ")"):  # A range has two ends.
                    value = [value, self._value(key, depth)]
            options.put_once(key, value, place)
            self._separator(")")
        self._advance()
        return options

    def _separator(self, closer: str) -> None:
        if self._token == ",":
            self._advance()
        elif self._token != closer:
            raise self._error(f"`,` or `{closer}`")

    def _scalar(self, wanted: str) -> str:
        if (token := self._token) in _PUNCTUATION:
            raise self._error(wanted)
        self._advance()
        if token[0] not in "'\"":
            return token
        if token.startswith('"""'):
            return token[3:-3]
        return _ESCAPE.sub(itemgetter(1), token[1:-1].replace(token[0] * 2, token[0]))

    def _value(self, key: str, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise ProjectError(f"This header nests over {MAX_NESTING} deep.", place=self._place)
        if self._token == "(":
            self._advance()
            return self._entries(depth + 1, of_types=(depth, key) == (1, "arguments"))
        if self._token in ("[", "{"):
            closer, items = ("]", []) if self._take() == "[" else ("}", Braced())
            while self._token != closer:
                items.append(self._value(key, depth + 1))
                self._separator(closer)
            self._advance()
            return items
        if self._token[:1] in ("'", '"'):
            return self._scalar("a value")
        start, word = self._start, self._scalar(f'a value for "{key}"')
        if self._token == "(" and (word == "constant" if self._is_in_data else key == "audits"):
            self._advance()
            return Call(word, self._entries(depth + 1))
        if not self._is_in_data and (key == "type" or self._token == "("):
            return self._verbatim(start, start + len(word), key == "type")
        if number := _NUMBER.fullmatch(word):
            return int(word) if number["whole"] else Number.of(word)
        return _WORDS.get(word.lower(), word)

    def _up_to_separator(self) -> str | None:
        """A type of any number of words, such as `INT CONST DEFAULT 2`."""
        start = end = self._start
        while self._token not in (",", ")", ";", ""):
            if self._token in ("(", "[", "{"):
                end = start + len(self._verbatim(start, end, several_words=False))
            else:
                end = self._end
                self._advance()
        return self._sql.text[start:end] or None

    def _verbatim(self, start: int, end: int, several_words: bool) -> str:
        """SQL as it is written, such as `DECIMAL(12, 2)[]` or `day(at)`."""
        depth = 0
        while (
            depth
            or self._token in ("(", "[", "{")
            or (several_words and self._token.lower() in _TYPE_WORDS)
        ):
            if not self._token:
                raise self._error("`)`")
            depth += (self._token in ("(", "[", "{")) - (self._token in (")", "]", "}"))
            end = self._end
            self._advance()
        return self._sql.text[start:end]
