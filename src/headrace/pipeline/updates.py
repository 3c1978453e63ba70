"""The options of models that build on their own table: incremental, snapshot and custom."""

import re
from typing import Any, Literal

from msgspec import Struct

from headrace.core.names import TableName
from headrace.core.sql_text import SqlText, masked
from headrace.pipeline.code import PythonCode
from headrace.pipeline.policies import RefreshPolicy
from headrace.pipeline.scripted import Scripted

Grain = Literal["second", "minute", "hour", "day", "month", "year"]
SchemaChange = Literal["append_new_columns", "sync_all_columns", "ignore", "fail"]
LimitAction = Literal["error", "warn", "cap_from_start", "cap_from_end"]


class CursorInput(Struct, frozen=True):
    """An input and its cursor column. The compiler fills in `table` and `grain`."""

    name: str
    column: str
    #: Whether the model sees only its rows within the window.
    filters: bool = True
    #: Whether the window ends where its rows do.
    bounds: bool = True
    table: TableName | None = None
    #: The grain of the model that writes the input, if this column is that model's cursor.
    grain: Grain | None = None


class Cursor(Struct, frozen=True):
    """The column by which a model is built in windows.

    `lookback` and `batch_size` are SQL: an INTERVAL, or a whole number for an integer cursor.
    """

    column: str
    type: Literal["timestamp", "integer"]
    grain: Grain | None = None
    start: str | None = None
    end: str | None = None
    lookback: str | None = None
    inputs: tuple[CursorInput, ...] = ()
    #: Whether the window waits for the slowest input, or follows the fastest.
    waits_for_all: bool = False
    #: Whether the window ends at the present, and not where the inputs do.
    rolling: bool = False
    batch_size: str | None = None
    batch_limit: tuple[int, LimitAction] | None = None
    #: An INTERVAL. The periods that begin further in the future are left for a later build.
    max_ahead: str | None = None


class Incremental(Struct, frozen=True):
    strategy: Literal["append", "delete_insert", "merge"]
    unique_key: tuple[str, ...] = ()
    #: Columns that a merge leaves as they are in rows that it updates.
    kept_columns: tuple[str, ...] = ()
    cursor: Cursor | None = None
    #: Whether an append looks again at rows with the table's highest cursor.
    inclusive: bool = True
    #: None appends new columns, unless all rows are redone: then the table gets the model's.
    on_schema_change: SchemaChange | None = None
    #: What is redone when the code changes: "forward", "full", or a span of time. None is all
    #: periods that the inputs hold, if there is a cursor.
    replay: str | None = None
    full_refresh: bool | None = None
    #: Whether an append adds every row that it is given, as where the model itself picks the new.
    is_plain: bool = False


class History(Struct, frozen=True):
    """A type 2 snapshot. Without `updated_at`, a change is a difference in `check_columns`."""

    unique_key: tuple[str, ...]
    updated_at: str | None = None
    #: None is every column.
    check_columns: tuple[str, ...] | None = None
    observed_at: str | None = None
    #: Whether rows are single changes, and not full extracts of the source.
    changes: bool = False
    hard_deletes: bool = False
    valid_from: str = "valid_from"
    valid_to: str = "valid_to"
    initial: Literal["updated_at", "observed_at", "execution_time"] | None = None
    on_schema_change: SchemaChange = "append_new_columns"
    refresh_policy: RefreshPolicy = "deny"
    full_refresh: bool | None = None


class Custom(Struct, frozen=True):
    """A materialization that the project defines in Python."""

    name: str
    #: It takes no inputs of its own, and only secrets as parameters.
    script: PythonCode
    config: dict[str, Any]
    full_refresh: bool | None = None
    #: Whether it takes a `ctx` and writes the table with statements, and does not return rows.
    writes: bool = False
    #: If so, the model's query with its placeholders, and their defaults.
    template: SqlText | None = None
    defaults: dict[str, str] = {}


Update = Incremental | History | Custom | Scripted


def cursor_of(update: Update | None) -> Cursor | None:
    return update.cursor if isinstance(update, Incremental) else None


def window_use(sql: str) -> re.Match[str] | None:
    """The first call of `__cursor_start()` or `__cursor_end()`. Its group says which."""
    return re.search(r"\b__cursor_(start|end)\s*\(", masked(sql)) if "__cursor_" in sql else None


def span_words(interval: str) -> str:
    """An INTERVAL for a message: `3 day`."""
    return interval.removeprefix("INTERVAL ").strip("'")
