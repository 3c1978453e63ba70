"""Converting columns of text, once each has its format."""

import os
from collections.abc import Mapping

from headrace.core.names import quote
from headrace.engine.rows import Rows, selected
from headrace.ingest.reader import WrongGuess
from headrace.ingest.readers.csv.value_formats import ValueFormat
from headrace.pipeline.schema import Column

#: How the names of the columns beside the users' own begin.
_CAST = f"cast_{os.urandom(8).hex()}"


def trimmed(name: str) -> str:
    """SQL for a column's value without spaces around it, or NULL if nothing is left."""
    return f"nullif(trim({quote(name)}), '')"


def converted(text: Rows, formats: Mapping[str, ValueFormat]) -> Rows:
    """For formats that are known to hold."""
    return _rows(text, formats, {name: _value(name, form) for name, form in formats.items()})


def tested(text: Rows, formats: Mapping[str, ValueFormat]) -> Rows:
    """As `converted`, but the rows fail at a value for which its format does not hold.

    A value meets the quickest test first: whether it is just as DuckDB would print it.
    """
    values, casts = {}, ["*"]
    for name, form in formats.items():
        cell, holds = quote(name), f"{trimmed(name)} IS NULL OR {form.holds(trimmed(name))}"
        value = f"if({holds}, {_value(name, form)}, {WrongGuess.SQL})"
        value = f"coalesce({form.as_written(cell)}, {value})"
        if form.printed:
            cast = f"{_CAST}_{len(casts)}"
            casts.append(f"TRY_CAST({cell} AS {form.type}) AS {cast}")
            is_printed = f"{cast}::VARCHAR = {cell} AND {form.printed.replace('{}', cast)}"
            value = f"if({is_printed}, {cast}, {value})"
        values[name] = value
    return _rows(text._replace(sql=selected(", ".join(casts), text.sql)), formats, values)


def _value(name: str, form: ValueFormat) -> str:
    return quote(name) if form.type == "VARCHAR" else form.value(trimmed(name))


def _rows(text: Rows, formats: Mapping[str, ValueFormat], values: Mapping[str, str]) -> Rows:
    select = (f"{values.get(c.name, quote(c.name))} AS {quote(c.name)}" for c in text.columns)
    columns = (
        Column(c.name, formats[c.name].type) if c.name in formats else c for c in text.columns
    )
    return Rows(selected(", ".join(select), text.sql), tuple(columns))
