"""A stand-in for a PIVOT without an IN list, which DuckDB runs but will not serialize."""

import re
from collections.abc import Iterator

from headrace.core.sql_text import Edit, masked, spliced

_WORD = re.compile(
    r"[()]|(?<![\w.$])(?:pivot|pivot_wider|on|using|group\s+by|for|union|except|intersect)\b",
    re.IGNORECASE,
)


def as_unpivots(sql: str) -> tuple[str, list[int]]:
    """The same tables and expressions in SQL that serializes, and where it grew by two characters.

    `PIVOT t ON a USING sum(b) GROUP BY c` becomes `UNPIVOT t ON a, sum(b), c`. It is only read.
    """
    edits: list[Edit] = []
    grown = []
    for start, end, clauses in _statements(sql):
        edits.append((start, end, "UNPIVOT".ljust(end - start + 2)))
        grown.append(start)
        edits += [(a, b, ",".ljust(b - a)) for _, a, b in clauses[1:]]
    return spliced(sql, edits), grown


def as_listed_pivots(sql: str) -> str:
    """The same in PIVOTs that serialize, which keep their groups apart. It is only read.

    `PIVOT t ON a USING sum(b) GROUP BY c` gets a dummy ON, and `USING a, sum(b) GROUP BY c`.
    """
    words = {"on": "ON current_date IN (0) USING ", "using": ","}
    clauses = (clause for _, _, found in _statements(sql) for clause in found)
    return spliced(sql, sorted((a, b, words[word]) for word, a, b in clauses if word in words))


def _statements(sql: str) -> Iterator[tuple[int, int, list[tuple[str, int, int]]]]:
    """Where the first word of each PIVOT statement starts and ends, and its clauses."""
    words = [(m[0].split()[0].lower(), m.start(), m.end()) for m in _WORD.finditer(masked(sql))]
    for index, (word, start, end) in enumerate(words):
        if word.startswith("pivot") and (clauses := _clauses(words[index + 1 :])):
            yield start, end, clauses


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
