"""Comparing a number with text such as '1.095' exactly, as PostgreSQL does.

DuckDB would round the text to the other side's scale. Many drivers send every parameter as text.
"""

import re
from collections.abc import Callable, Sequence

from headrace.core.sql_text import masked, spliced
from headrace.endpoint.dialect import text_of

_VALUE = r"(?:'++|\$\d{1,5}+)"
#: All of a comparison but its left side, in masked SQL.
_COMPARISON = re.compile(
    rf"(?:(?<![-<>=!:~@&|])(?:[<>!]=|<>|[<>=])\s*+{_VALUE}"
    rf"|\b(?:NOT\s++)?(?:BETWEEN\s*+{_VALUE}\s*+AND\s*+{_VALUE}"
    rf"|IN\s*+\(\s*+{_VALUE}(?:\s*+,\s*+{_VALUE})*+\s*+\)))(?!\s*+[-+*/%|:\[.^])",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?[0-9]*\.?[0-9]+")
#: Of all left sides, only a number passes the first and fails the second. Quoted text passes both.
_PROBES = {" <= 0.5 ": True, " <= DATE '2000-01-01' ": False}


def with_exact_numbers(sql: str, values: Sequence[object], binds: Callable[[str], bool]) -> str:
    """The SQL with such text written as numbers. `binds` tells whether DuckDB accepts a query."""
    code, edits = masked(sql), []
    for comparison in _COMPARISON.finditer(code):
        spans = [each.span() for each in re.compile(_VALUE).finditer(code, *comparison.span())]
        texts = [text_of(sql[start:end], values) for start, end in spans]
        if (
            all(map(_NUMBER.fullmatch, texts))
            and any("." in text for text in texts)
            and all(
                binds(spliced(sql, [(*comparison.span(), probe)])) == passes
                for probe, passes in _PROBES.items()
            )
        ):
            edits += [(*span, f" {text} ") for span, text in zip(spans, texts, strict=True)]
    return spliced(sql, edits)
