"""Tracking environment variables' values in SQL, so that only their names are stored."""

import os
import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from headrace.core.errors import DataError, HeadraceError
from headrace.core.names import fold
from headrace.core.secrets import masking
from headrace.pipeline.code import EnvironmentUse, Query, Script, SqlCode
from headrace.pipeline.placeholders import PLACEHOLDER, placeholder, value_of, with_values
from headrace.pipeline.schema import Columns
from headrace.pipeline.secret_variables import named_variables, private_variables, tokens
from headrace.workers.reads import Observations, script_key

_PYTHON_TEXT = re.compile(
    r'''""".*?"""|\'\'\'.*?\'\'\'|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*\'''', re.DOTALL
)

#: Calls a Python macro, given its arguments as written and a function to apply to their strings.
MacroCall = Callable[[str, masking.Mask], str]


def with_uses(query: Query, code: SqlCode, table_offsets: tuple[int, ...]) -> Query:
    """The query, with the positions of environment variables' values, except in table names."""
    uses = []
    for use in code.environment:
        is_table_string = use.quote == "'" and use.start - 1 in table_offsets
        if is_table_string or _names_a_table(use, query):
            masking.note_name(value_of(use.name))
        elif use.start <= len(query.sql):
            uses.append(replace(use, end=min(use.end, len(query.sql))))
    return replace(query, environment=tuple(uses))


def _names_a_table(use: EnvironmentUse, query: Query) -> bool:
    parts = {fold(p.removesuffix("()")) for t in query.reads for p in (t.namespace, t.name)}
    value = fold(query.sql[use.start : use.end])
    if use.quote:
        return use.quote == '"' and any(value in part for part in parts)
    before = re.split(r"\W", query.sql[: use.start])[-1]
    after = re.split(r"\W", query.sql[use.end :], maxsplit=1)[0]
    return {each.strip('"') for each in fold(before + value + after).split(".")} <= parts


def check_column_names(query: Query, columns: Columns) -> None:
    """Refuse a column whose name would hold a value: with no alias, DuckDB uses its expression."""
    for column in columns if any(use.quote != '"' for use in query.environment) else ():
        if not column.name.isidentifier() and masking.without_values(column.name) != column.name:
            raise DataError(
                f"The name of the column {column.name} would hold a value from the environment. "
                "Name it with AS."
            )


def variables_read(macro: Script, observations: Observations) -> set[str]:
    """The environment variables that a macro names or has read, and that may be secret."""
    reads = [each.read for each in observations.of([script_key(macro)])]
    seen = private_variables(read.name for read in reads if read.kind == "variable")
    listed = tuple(read.name for read in reads if read.kind == "variables")
    return {*named_variables([macro]), *seen, *(n for n in tokens() if n.startswith(listed))}


def macro_answer(
    call: MacroCall, arguments: str, given: Iterable[str], read: Callable[[], set[str]]
) -> str:
    """A Python macro's SQL, with placeholders for the variables that it was given or may read.

    The macro gets the values, as it may compute with them. If it only passes them on, a second
    call with placeholders shows exactly where. Otherwise they are searched for.
    """
    sql = call(_outside_strings(arguments, with_values), with_values)
    searched = read()
    if held := [name for name in given if any(form in sql for form in _forms(name))]:
        try:
            quoted = _outside_strings(arguments, lambda text: PLACEHOLDER.sub(r"'\g<0>'", text))
            written = call(quoted, str)
        except HeadraceError:
            written = ""
        if with_values(written).replace("''", "'") == sql.replace("''", "'"):
            sql = written
        else:
            searched.update(held)
    forms = {form: name for name in sorted(searched) for form in _forms(name)}
    for form in sorted(forms, key=len, reverse=True):
        if len(form) >= masking.SHORTEST_HIDDEN:
            alone = rf"(?<![^\W_])(?<!⟦ENV:){re.escape(form)}(?![^\W_])"
            sql = re.sub(alone, placeholder(forms[form]), sql)
    return sql


def _forms(variable: str) -> tuple[str, str]:
    """Its value, as it is and as a SQL string holds it."""
    value = os.environ[variable]
    return value, value.replace("'", "''")


def _outside_strings(python: str, change: masking.Mask) -> str:
    pieces, position = [], 0
    for match in _PYTHON_TEXT.finditer(python):
        pieces += [change(python[position : match.start()]), match[0]]
        position = match.end()
    return "".join([*pieces, change(python[position:])])
