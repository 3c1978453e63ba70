"""Scanning and editing SQL text without parsing it, while keeping track of its source lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Self

from msgspec import Struct

from headrace.core.errors import Place

#: Each choice starts with one fixed character, which lets `re` skip quickly to the next.
_OPAQUE = re.compile(
    r"""--[^\n\r]* | /\*
      | '(?P<escapes>(?<=[eE]')(?<![\w$]..))(?:[^'\\]|\\.|'')*+'?
      | '(?:[^']|'')*+'?
      | \$(?<![\w$].)(?P<tag>(?:[^\W\d]\w*)?\$).*?(?:\$(?P=tag)|\Z)
      | "(?:[^"]|"")*+"? """,
    re.VERBOSE | re.DOTALL,
)
_KINDS = {"-": "comment", "/": "comment", "'": "string", "$": "string", '"': "name"}
_FILL = {"comment": " ", "string": "'", "name": '"'}
_BRACKET = re.compile(r"[()\[\]{}]")
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Span(NamedTuple):
    kind: Literal["code", "comment", "string", "name"]
    start: int
    end: int


def spans(sql: str, position: int = 0) -> Iterator[Span]:
    """Cut SQL into comments, strings, quoted names and the code between them."""
    while match := _OPAQUE.search(sql, position):
        start, end = match.span()
        kind = _KINDS[sql[start]]
        if match["escapes"] is not None and start > position:  # The E belongs to the string.
            start -= 1
        if start > position:
            yield Span("code", position, start)
        if match[0] == "/*":
            end = _comment_end(sql, start)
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
    """The SQL with comments and quoted text filled in, so that a search finds only code.

    Every character keeps its offset.
    """
    return "".join(
        sql[start:end] if kind == "code" else _FILL[kind] * (end - start)
        for kind, start, end in spans(sql)
    )


def normalized_sql(sql: str) -> str:
    """The SQL without comments and with its white space normalized, for comparing."""
    words: list[str] = []
    for kind, start, end in spans(sql):
        if kind == "code":
            words += (
                sql[start:end].replace(",", " , ").replace("(", " ( ").replace(")", " ) ").split()
            )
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


def closing(code: str, opening: int) -> int | None:
    """In masked SQL, the offset of the bracket that closes the one at `opening`."""
    depth = 0
    for bracket in _BRACKET.finditer(code, opening):
        depth += 1 if bracket[0] in "([{" else -1
        if not depth:
            return bracket.start()
    return None


def split_list(sql: str) -> list[str]:
    """Split at the commas that are outside all brackets, and drop comments."""
    bare = "".join(" " if kind == "comment" else sql[a:b] for kind, a, b in spans(sql))
    items, start, depth = [], 0, 0
    for mark in re.finditer(r"[,()\[\]{}]", masked(bare)):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == "," and not depth:
            items.append(bare[start : mark.start()].strip())
            start = mark.end()
    return [*items, bare[start:].strip()] if bare[start:].strip() else items


class SqlText(Struct, frozen=True):
    """SQL with a source map: for each of its lines, the line of the user's file."""

    text: str
    start: Place
    #: Empty if the lines simply follow `start`.
    lines: tuple[int, ...] = ()

    def place(self, offset: int) -> Place:
        """The file and line of the character at an offset."""
        index = self.text.count("\n", 0, offset)
        return Place(self.start.path, self.lines[index] if self.lines else self.start.line + index)

    def edited(self, edits: Iterable[Edit]) -> Self:
        """Replace ranges. New text maps to the line on which the replaced text began."""
        if not (edits := sorted(edits)):
            return self
        if not any("\n" in new or "\n" in self.text[start:end] for start, end, new in edits):
            return type(self)(spliced(self.text, edits), self.start, self.lines)
        old, index, position = self._numbers(), 0, 0
        lines = [old[0]]
        for start, end, new in edits:
            passed, removed = (
                self.text.count("\n", position, start),
                self.text.count("\n", start, end),
            )
            lines += old[index + 1 : index + passed + 1]
            lines += [old[index + passed]] * new.count("\n")
            lines += old[index + passed + 1 : index + passed + removed + 1]
            index, position = index + passed + removed, end
        lines += old[index + 1 :]
        # Pad with the removed line breaks, so that the text after a range stays on a line of its
        # own.
        padded = ((a, b, new + "\n" * self.text.count("\n", a, b)) for a, b, new in edits)
        return type(self)(spliced(self.text, padded), self.start, tuple(lines))

    def _numbers(self) -> Sequence[int]:
        return self.lines or range(self.start.line, self.start.line + self.text.count("\n") + 1)
