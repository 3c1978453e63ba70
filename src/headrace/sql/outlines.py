"""A query's outline: the query less the select items that read and call nothing notable.

Select lists are most of a model, and most of the time that DuckDB takes to parse it. An outline
reads the same tables and files as its query, at the same offsets, and is as volatile. It tells
nothing of the syntax of what it leaves out, and if it does not parse, the query still may.
"""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from headrace.core.sql_text import masked, spliced
from headrace.sql.volatility import NOTABLE

#: Only after one of these can a table be named, a CTE begin, or rows be sampled.
_KEYWORDS = {
    *("select", "from", "join", "table", "with", "sample", "tablesample"),
    *("pivot", "pivot_wider", "unpivot", "pivot_longer", "describe", "desc", "show", "summarize"),
}
_ONLY_WORDS = {code: code if chr(code).isidentifier() else ord(" ") for code in range(128)}
#: Digits end a word, as DuckDB reads `1from` as two. So `uuidv4` is known by `uuidv`.
_KEPT_WORDS = {name.translate(_ONLY_WORDS).split()[0] for name in _KEYWORDS | NOTABLE}
_DEEPEST = 8
#: It takes the place of the items. If `select` was a name, as in `t.select`, it is a syntax error.
_FILLER = " 1,"


def _brackets(depth: int) -> str:
    inner = f"|{_brackets(depth - 1)}" if depth else ""
    return rf"[(\[{{](?:[^;()\[\]{{}}]++{inner})*+[)\]}}]"


_SELECT_ITEMS = re.compile(rf"select(?=\s)((?:(?:[^,;()\[\]{{}}]++|{_brackets(_DEEPEST)})*+,)++)")


def outline(sql: str, functions: Collection[str]) -> str:
    """`functions` are the lower-case names of further ones whose calls must be kept."""
    lowered = sql.lower()
    if not sql.isascii() or 'u&"' in lowered:  # DuckDB counts bytes. U& spells names with escapes.
        return sql
    code, edits = masked(lowered), []
    for start, limit in pairwise([*sorted(_kept(lowered, functions)), len(sql)]):
        if (items := _SELECT_ITEMS.match(code, start, limit)) and len(items[1]) > len(_FILLER):
            edits.append((*items.span(1), _FILLER.ljust(len(items[1]))))
    return spliced(sql, edits)


def _kept(sql: str, functions: Collection[str]) -> Iterator[int]:
    """Where the words that must stay begin. Strings are searched too, as a name may be quoted."""
    words = f" {sql.translate(_ONLY_WORDS)} "
    for word in _KEPT_WORDS.intersection(words.split()):
        yield from _offsets(words, f" {word} ")
    for name in functions:
        yield from _offsets(sql, name.replace('"', '""'))


def _offsets(text: str, part: str) -> Iterator[int]:
    offset = -1
    while (offset := text.find(part, offset + 1)) >= 0:
        yield offset
