"""Telling from a query's text whether it needs the project, which plain queries never load."""

import re

from headrace.core.sql_text import masked, spans
from headrace.project.settings.config import Config

_OWN = re.compile(
    r"(?<![\w$@])(?:__(?:ref|source|seed|udf|table_fn)\s*\(|@(?:py|sql)\.\w+\(|(?:@@|\$)[A-Za-z_])"
)
_CALL = re.compile(r"(?<![\w$@])@([A-Za-z_]\w*)\(")
_VARIABLE = re.compile(r"(?<!@)@@([A-Za-z_]\w*)")
_JINJA = re.compile(r"\{\{-?\s*[A-Za-z_][\w.]*\s*[(}|]|\{[%#]")
_JINJA_VARIABLE = re.compile(r"\{\{\s*var\s*\(")
_OPENING = re.compile(r"@@|\{[{%#]")


def has_own_syntax(sql: str, config: Config) -> bool:
    """Whether it has a reference, a parameter, a variable, or a macro with its language named.

    A string is data unless it names one of the project's variables, so `'a@@b'` stays as it is.
    """
    quoted = (name for text in _quoted(sql) for name in _VARIABLE.findall(text))
    return bool(_OWN.search(masked(sql))) or not config.variables.values.keys().isdisjoint(quoted)


def possible_macros(sql: str) -> dict[int, str]:
    """The name in each `@name(`, by its offset. To DuckDB, that is a function's absolute value."""
    return {match.start(1): match[1] for match in _CALL.finditer(masked(sql))}


def has_jinja(sql: str) -> bool:
    return bool(_JINJA.search(masked(sql))) or any(map(_JINJA_VARIABLE.search, _quoted(sql)))


def would_rewrite_strings(sql: str) -> bool:
    """Whether a string or a quoted name holds what an expansion could take for its own."""
    return any(map(_OPENING.search, _quoted(sql)))


def _quoted(sql: str) -> list[str]:
    return [sql[start:end] for kind, start, end in spans(sql) if kind in ("string", "name")]
