"""A project's functions as DuckDB macros that check and cast their arguments and results."""

from typing import Any

import duckdb

from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.conversion.casts import always_fits, cast_column, cast_value
from headrace.engine.errors import from_exception
from headrace.engine.rows import no_rows, subquery
from headrace.pipeline.code import Routine
from headrace.pipeline.schema import Column, Columns, by_name


def body_macro(name: str, routine: Routine, sql: str) -> str:
    """CREATE MACRO for a function's body: a query, or `SELECT` and one expression."""
    parameters = ", ".join(quote(argument.name) for argument in routine.arguments)
    body = (
        f"TABLE FROM {subquery(sql)}" if routine.is_table else subquery(sql.removeprefix("SELECT"))
    )
    return f"CREATE MACRO {name}({parameters}) AS {body}"


def placeholder_body(routine: Routine) -> str:
    """A body with the right types and no rows, for binding the function's callers."""
    return no_rows(routine.returns) if routine.is_table else "SELECT NULL"


def checked_body(routine: Routine, body: str, found: Columns) -> str:
    """A body that calls the macro `body`, and casts its `found` types to the declared ones."""
    call = f"{body}({', '.join(quote(argument.name) for argument in routine.arguments)})"
    if not routine.is_table:
        wanted = routine.returns[0].type
        return f"SELECT {cast_value(call, found[0].type, wanted, 'The result of a function')}"
    given = by_name(found)
    casts = (
        f"{cast_column(given.get(fold(c.name), c), c.type, 'fractions')} AS {quote(c.name)}"
        for c in routine.returns
    )
    return f"SELECT {', '.join(casts)} FROM {call}"


def checked_results(connection: Connection, routine: Routine, results: Any) -> Any:
    """Cast a Python function's results to the declared type, as DuckDB would round silently."""
    import pyarrow as pa

    assert routine.python
    subject = f"{routine.python.place}: The result of {routine.python.function}"
    wanted = routine.returns[0]
    with connection.new_cursor() as cursor:  # This thread's own is busy with the caller.
        rows = cursor.from_arrow(pa.table({wanted.name: results}))
        if always_fits(found := str(rows.types[0]), wanted.type):
            return results
        cast = cast_value(quote(wanted.name), found, wanted.type, subject)
        rows = rows.select(f"{cast} AS {quote(wanted.name)}")
        try:
            return rows.select(types.outgoing(wanted, types.exported)).to_arrow_table()[0]
        except duckdb.Error as error:
            raise ValueError(str(from_exception(error, ""))) from None


def signature_macro(name: str, routine: Routine, body: str) -> str:
    """CREATE MACRO for the function that users call. It casts the arguments and calls `body`."""
    parameters = [_parameter(argument) for argument in routine.arguments]
    call = f"{body}({', '.join(value for _, value in parameters)})"
    result = f"TABLE FROM {call}" if routine.is_table else call
    return f"CREATE MACRO {name}({', '.join(declared for declared, _ in parameters)}) AS {result}"


def sample_call(name: str, routine: Routine) -> str:
    """A call with NULL arguments, from which DuckDB can tell the result's types."""
    call = f"{name}({', '.join(f'NULL::{argument.type}' for argument in routine.arguments)})"
    return f"FROM {call}" if routine.is_table else f"SELECT {call}"


def _parameter(argument: Column) -> tuple[str, str]:
    """An argument's declaration, which takes any type of its family, and SQL that casts it."""
    name, kind = quote(argument.name), types.parse(argument.type).kind
    plain = f"CAST({name} AS {argument.type})"
    if kind in types.INTEGERS:
        return f"{name} HUGEINT", plain
    if kind in ("VARCHAR", "BOOLEAN"):
        return f"{name} {kind}", plain
    # DuckDB would not match a typed parameter with a literal such as '2026-01-01'.
    # Unary + binds only numbers.
    value = f"(+{name})" if kind in ("DECIMAL", *types.FLOATS) else name
    return name, cast_value(value, None, argument.type, f'Argument "{argument.name}"')
