"""Splitting a list of CTEs, such as a unit test."""

import re
from itertools import pairwise
from typing import NamedTuple

from headrace.core.errors import ProjectError
from headrace.core.names import fold, quote
from headrace.core.sql_text import SqlText, closing, masked

_WITH = re.compile(r"\s*with\b(\s+recursive\b)?", re.IGNORECASE)
_HEAD = re.compile(
    r'\s*(\w+|"+)\s*(\([^()]*\))?\s*as\s*(?:(?:not\s+)?materialized\s*)?\(', re.IGNORECASE
)
_COMMA = re.compile(r"\s*,")
_END = re.compile(r"\s*,?\s*(select\s+1)?[\s;]*", re.IGNORECASE)


class Cte(NamedTuple):
    name: str
    start: int
    #: The offset of the bracket before its query.
    opening: int
    end: int


class Ctes:
    def __init__(self, sql: SqlText, form: str | None = None) -> None:
        """With `form`, the SQL must be a list of CTEs and no more, or that is the error."""
        self._sql, code = sql, masked(sql.text)
        opening = _WITH.match(code)
        self._keyword = "WITH RECURSIVE " if opening and opening[1] else "WITH "
        self.all: list[Cte] = []
        position = self._read(code, opening.end()) if opening else 0
        if form and not (self.all and _END.fullmatch(code, position)):
            raise ProjectError(form, place=sql.place(len(code) - len(code[position:].lstrip())))

    def _read(self, code: str, position: int) -> int:
        """Collect the CTEs from `position` on, and return the offset after the last."""
        while (head := _HEAD.match(code, position)) and (last := closing(code, head.end() - 1)):
            name = self._sql.text[head.start(1) : head.end(1)].strip('"')
            if any(fold(cte.name) == fold(name) for cte in self.all):
                message = f'"{name}" is defined twice. Keep one.'
                raise ProjectError(message, place=self._sql.place(head.start(1)))
            self.all.append(Cte(name, head.start(1), head.end() - 1, last + 1))
            if not (comma := _COMMA.match(code, last + 1)):
                return last + 1
            position = comma.end()
        return position

    def body(self, cte: Cte) -> str:
        return self._sql.text[cte.opening + 1 : cte.end - 1]

    def query(self, cte: Cte) -> SqlText:
        """A query for one CTE, with the earlier ones that it needs. Line numbers are kept."""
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
