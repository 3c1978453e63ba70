"""Errors as PostgreSQL reports them, each with its SQLSTATE code."""

import re
from enum import StrEnum

from headrace.core.errors import Cancelled, HeadraceError, NotFoundError
from headrace.engine.errors import QueryError
from headrace.query.guard import Forbidden, OutOfMemory


class State(StrEnum):
    PROTOCOL_VIOLATION = "08P01"
    NOT_SUPPORTED = "0A000"
    BAD_VALUE = "22000"
    READ_ONLY = "25006"
    NO_TRANSACTION = "25P01"
    FAILED_TRANSACTION = "25P02"
    NO_STATEMENT = "26000"
    NOT_AUTHORIZED = "28000"
    BAD_PASSWORD = "28P01"
    NO_CURSOR = "34000"
    NO_DATABASE = "3D000"
    BAD_QUERY = "42000"
    FORBIDDEN = "42501"
    SYNTAX = "42601"
    NO_OBJECT = "42704"
    NO_TABLE = "42P01"
    DUPLICATE = "42710"
    OUT_OF_MEMORY = "53200"
    TOO_MANY_CONNECTIONS = "53300"
    TOO_LARGE = "54000"
    CANCELLED = "57014"
    SYSTEM = "58000"
    INTERNAL = "XX000"


_BY_CLASS = {
    Cancelled: State.CANCELLED,
    Forbidden: State.FORBIDDEN,
    OutOfMemory: State.OUT_OF_MEMORY,
    NotFoundError: State.NO_TABLE,
    QueryError: State.BAD_QUERY,
}
#: By the type in DuckDB's report. Its exception's class is lost in the middle of a result.
_BY_DUCKDB_TYPE = {
    "Permission": State.FORBIDDEN,
    "Out of Memory": State.OUT_OF_MEMORY,
    "Parser": State.SYNTAX,
    **dict.fromkeys(("Conversion", "Out of Range", "Invalid Input"), State.BAD_VALUE),
}


class SqlError(HeadraceError):
    def __init__(self, state: State, message: str, routine: str = "") -> None:
        super().__init__(message)
        self.state = state
        #: The function of PostgreSQL that raises this error. Drivers tell some errors by it.
        self.routine = routine


def as_sql_error(error: HeadraceError) -> SqlError:
    if isinstance(error, SqlError):
        return error
    reported = re.search(r'"exception_type":"([^"]+)"', str(error.__cause__))
    states = (state for kind, state in _BY_CLASS.items() if isinstance(error, kind))
    state = _BY_DUCKDB_TYPE.get(reported[1]) if reported else None
    if state is State.OUT_OF_MEMORY:  # DuckDB advises settings that a client cannot change.
        return SqlError(state, "The query needs too much memory. See `serve --sql-memory`.")
    return SqlError(state or next(states, State.SYSTEM), str(error))
