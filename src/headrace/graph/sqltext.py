"""SQL as the user wrote it: its strings and comments, and the line that each part came from."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, Self

from msgspec import Struct

from headrace.graph.errors import Place

_OPAQUE = re.compile(
    r"""(?=[-/'"$eE])(?:
        (?P<comment>--[^\n\r]*|/\*)
      | (?P<string>(?<![\w$])[eE]'(?:[^'\\]|\\.|'')*+'?|'(?:[^']|'')*+'?
          | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z))
      | (?P<name>"(?:[^"]|"")*+"?))""",
    re.VERBOSE | re.DOTALL,
)
_SPACED = str.maketrans({mark: f" {mark} " for mark in ",()"})
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Span(NamedTuple):
    kind: Literal["code", "comment", "string", "name"]
    start: int
    end: int


def spans(sql: str) -> Iterator[Span]:
    """Cut SQL into comments, strings, quoted names and the code between them."""
    position = 0
    while match := _OPAQUE.search(sql, position):
        start, end = match.span()
        if start > position:
            yield Span("code", position, start)
        if match[0] == "/*":
            end = _comment_end(sql, start)
        kind = "comment" if match["comment"] else "string" if match["string"] else "name"
        yield Span(kind, start, end)  # type: ignore[arg-type]
        position = end
    if position < len(sql):
        yield Span("code", position, len(sql))


def _comment_end(sql: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)


def masked(sql: str) -> str:
    """The same length of text with comments blanked and quoted text filled, to search as code."""
    fill = {"comment": " ", "string": "'", "name": '"'}
    return "".join(
        sql[start:end] if kind == "code" else fill[kind] * (end - start)
        for kind, start, end in spans(sql)
    )


def essence(sql: str) -> str:
    """The SQL less its comments and layout."""
    words: list[str] = []
    for kind, start, end in spans(sql):
        if kind == "code":
            words += sql[start:end].translate(_SPACED).split()
        elif kind != "comment":
            words.append(sql[start:end])
    return " ".join(words)


Edit = tuple[int, int, str]


def spliced(text: str, edits: Iterable[Edit]) -> str:
    """`text` with each (start, end) replaced. Edits must not overlap."""
    pieces, position = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


class SqlText(Struct, frozen=True):
    """SQL whose first line stands at `start`, and whose other lines follow it in the file."""

    text: str
    start: Place

    def place(self, offset: int) -> Place:
        return Place(self.start.path, self.start.line + self.text.count("\n", 0, offset))

    def edited(self, edits: Iterable[Edit]) -> Self:
        """Replace stretches by one-line text, keeping every other character on its line."""
        padded = ((a, b, new + "\n" * self.text.count("\n", a, b)) for a, b, new in edits)
        return type(self)(spliced(self.text, padded), self.start)
