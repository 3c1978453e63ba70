"""A test's SQL as its named parts."""

import re
from itertools import pairwise
from typing import NamedTuple

from headrace.graph.errors import ProjectError
from headrace.graph.names import fold, quote
from headrace.graph.sqltext import SqlText, closing, masked

_WITH = re.compile(r"\s*with\b(\s+recursive\b)?", re.IGNORECASE)
_HEAD = re.compile(
    r'\s*(\w+|"+)\s*(\([^()]*\))?\s*as\s*(?:(?:not\s+)?materialized\s*)?\(', re.IGNORECASE
)
_END = re.compile(r"\s*,?\s*(select\s+1)?[\s;]*", re.IGNORECASE)


class Cte(NamedTuple):
    name: str
    start: int
    #: The offset of the bracket before its query.
    opening: int
    end: int


class Ctes:
    def __init__(self, sql: SqlText) -> None:
        self._sql, code = sql, masked(sql.text)
        self.all: list[Cte] = []
        opening = _WITH.match(code)
        self._keyword, position = (
            ("WITH RECURSIVE " if opening and opening[1] else "WITH "),
            opening.end() if opening else 0,
        )
        while (
            opening
            and (head := _HEAD.match(code, position))
            and (last := closing(code, head.end() - 1))
        ):
            name = sql.text[head.start(1) : head.end(1)].strip('"')
            if any(fold(cte.name) == fold(name) for cte in self.all):
                raise ProjectError(
                    f'"{name}" is defined twice. Keep one.', place=sql.place(head.start(1))
                )
            self.all.append(Cte(name, head.start(1), head.end() - 1, position := last + 1))
            if not (comma := re.compile(r"\s*,").match(code, position)):
                break
            position = comma.end()
        if not self.all or not _END.fullmatch(code, position):
            place = sql.place(len(code) - len(code[position:].lstrip()))
            raise ProjectError(
                "A test is `WITH name AS (...), ...`, and at most `SELECT 1`.", place=place
            )

    def body(self, cte: Cte) -> str:
        return self._sql.text[cte.opening + 1 : cte.end - 1]

    def query(self, cte: Cte) -> SqlText:
        """A SELECT of one part, with only the earlier ones that it mentions, each at its line."""
        kept = [cte]
        for earlier in reversed(self.all[: self.all.index(cte)]):
            mention = re.compile(rf'(?<![\w.])(?<!\.")"?{re.escape(fold(earlier.name))}(?!\w)')
            if any(mention.search(fold(self.body(each))) for each in kept):
                kept.insert(0, earlier)
        gaps = [
            (0, kept[0].start, self._keyword),
            *((a.end, b.start, ", ") for a, b in pairwise(kept)),
        ]
        return self._sql.edited([*gaps, (cte.end, len(self._sql.text), f" FROM {quote(cte.name)}")])
