"""Environment variables in SQL and options, whose values are used but never stored.

While macros and options are expanded, a placeholder stands for each variable. Compiled SQL has the
values, and a list of their positions. Stored SQL has `@@ENV:NAME` in those positions, and gets the
values back when it is read.
"""

import os
import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from headrace.core.errors import ProjectError
from headrace.core.sql_text import Edit, SqlText, spans, spliced
from headrace.pipeline.code import EnvironmentUse, FileRead, Query, SqlCode
from headrace.pipeline.placeholders import (
    PLACEHOLDER,
    value_of,
)

_OPENING = re.compile(r"""[eE]'|['"]|\$\w*\$""")


def opening_quote(sql: str, start: int) -> str:
    """The opening quote of the string or quoted name that starts at an offset, or ""."""
    match = _OPENING.match(sql, start)
    return match[0].replace("E'", "e'") if match else ""


def escaped(text: str, quote: str) -> str:
    """Escape a text for use inside this kind of quote, so that it cannot end the string."""
    if quote.startswith("$"):
        if quote in f"{text}$":
            raise ProjectError(f"A variable's value would end the {quote} string. Use '...'.")
        return text
    if quote == "e'":
        text = text.replace("\\", "\\\\")
    return text.replace(quote[-1], quote[-1] * 2) if quote else text


def filled(sql: SqlText) -> tuple[SqlText, tuple[EnvironmentUse, ...]]:
    """The SQL with its placeholders replaced by values, and the positions of those values."""
    edits: list[Edit] = []
    uses, growth = [], 0
    for kind, start, end in spans(sql.text) if PLACEHOLDER.search(sql.text) else ():
        quote = "" if kind == "code" else opening_quote(sql.text, start)
        for match in () if kind == "comment" else PLACEHOLDER.finditer(sql.text, start, end):
            try:
                text, at = escaped(value_of(match[1]), quote), match.start() + growth
            except ProjectError as error:
                raise ProjectError(*error.at(sql.place(match.start()))) from None
            edits.append((*match.span(), text))
            uses.append(EnvironmentUse(match[1], quote, at, at + len(text)))
            growth += len(text) - len(match[0])
    return sql.edited(edits), tuple(uses)


def concealed(query: Query) -> Query:
    """The query as it may be stored: with names in place of values."""
    return _respelled(query, lambda use, _: _spelling(use))


def resolved(query: Query) -> Query:
    """A stored query with this process's values put in. Values that are there already stay."""

    def value(use: EnvironmentUse, text: str) -> str:
        if text != _spelling(use):
            return text
        if use.name not in os.environ:
            raise ProjectError(
                f"A view or function that this reads uses the environment variable {use.name}, "
                "which is not set. The lake keeps only its name, so set it here too."
            )
        return escaped(value_of(use.name), use.quote)

    return _respelled(query, value)


def concealed_code(code: SqlCode) -> SqlCode:
    text = spliced(code.text.text, [(u.start, u.end, _spelling(u)) for u in code.environment])
    query = code.query and concealed(code.query)
    return replace(code, text=replace(code.text, text=text), query=query, environment=())


def variables_in(query: Query) -> list[str]:
    queries = (query, *(inlined for _, inlined in query.inlined))
    return [use.name for each in queries for use in each.environment]


def _spelling(use: EnvironmentUse) -> str:
    return f"@@ENV:{use.name}"


def _respelled(query: Query, respell: Callable[[EnvironmentUse, str], str]) -> Query:
    """Replace the text of each variable, and shift the recorded positions to match."""
    if not variables_in(query):
        return query
    uses = query.environment
    edits = [(use.start, use.end, respell(use, query.sql[use.start : use.end])) for use in uses]
    sql, moved, growth = spliced(query.sql, edits), [], 0
    for use, (start, end, text) in zip(uses, edits, strict=True):
        moved.append(replace(use, start=start + growth, end=start + growth + len(text)))
        growth += len(text) - (end - start)
    return replace(
        query,
        sql=sql,
        environment=tuple(moved),
        files=tuple(_moved_file(file, sql, edits) for file in query.files),
        inlined=tuple((name, _respelled(each, respell)) for name, each in query.inlined),
    )


def _moved_file(file: FileRead, sql: str, edits: Sequence[Edit]) -> FileRead:
    """A file path's position and text after the edits. A value may supply its quotes too."""
    start = file.start + sum(len(text) - (b - a) for a, b, text in edits if b <= file.start)
    end = file.end + sum(len(text) - (b - a) for a, b, text in edits if a < file.end)
    if not any(a < file.end and b > file.start for a, b, _ in edits):
        return FileRead(file.pattern, start, end)
    quote, written = opening_quote(sql, start), sql[start:end]
    if quote.startswith("$"):
        return FileRead(written[len(quote) : -len(quote)], start, end)
    if quote:
        written = written[len(quote) : -1].replace(quote[-1] * 2, quote[-1])
    return FileRead(written.replace("\\\\", "\\") if quote == "e'" else written, start, end)
