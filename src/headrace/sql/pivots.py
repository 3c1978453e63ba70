"""A stand-in for a PIVOT without an IN list, which DuckDB runs but will not serialize."""

import re

from headrace.core.sql_text import Edit, masked, spliced

_WORD = re.compile(
    r"[()]|(?<![\w.$])(?:pivot|pivot_wider|on|using|group\s+by|for|union|except|intersect)\b",
    re.IGNORECASE,
)


def as_unpivots(sql: str) -> tuple[str, list[int]]:
    """The same tables and expressions in SQL that serializes, and where it grew by two characters.

    `PIVOT t ON a USING sum(b) GROUP BY c` becomes `UNPIVOT t ON a, sum(b), c`. It is only read.
    """
    code = masked(sql)
    words = [(m[0].split()[0].lower(), m.start(), m.end()) for m in _WORD.finditer(code)]
    edits: list[Edit] = []
    grown = []
    for index, (word, start, end) in enumerate(words):
        clauses = _clauses(words[index + 1 :]) if word.startswith("pivot") else []
        if not clauses:
            continue
        edits.append((start, end, "UNPIVOT".ljust(end - start + 2)))
        grown.append(start)
        edits += [(a, b, ",".ljust(b - a)) for _, a, b in clauses[1:]]
    return spliced(sql, edits), grown


def is_lone_pivot(sql: str) -> bool:
    """Whether a query is one PIVOT statement, so that nothing in it uses the columns it makes."""
    words = re.findall(r"\b(?:pivot\w*|order|union|except|intersect)\b|\S", masked(sql).lower())
    keywords = [word for word in words if len(word) > 1]
    return keywords == words[:1] == ["pivot"]


def _clauses(words: list[tuple[str, int, int]]) -> list[tuple[str, int, int]]:
    """A PIVOT statement's own ON, USING and GROUP BY: not those of a join that it pivots."""
    depth, closed = 0, False
    found: list[tuple[str, int, int]] = []
    for entry in words:
        word = entry[0]
        depth += (word == "(") - (word == ")")
        if depth < 0 or (not depth and word in ("union", "except", "intersect", "pivot")):
            break
        if depth == 1 and word == "for" and not closed:
            return []  # The standard's `t PIVOT (... FOR ...)`, which always has its list.
        closed = closed or not depth
        if not depth and word == "on":
            found = [entry]
        elif not depth and found and word in ("using", "group"):
            found.append(entry)
    return found
