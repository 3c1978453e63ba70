"""Annotations that say which table or parameter a function's argument receives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from headrace.sdk.fields import TableSchema


@dataclass(frozen=True)
class Model:
    """A table to read: another model's output, or a table of the lake.

    Args:
        name: `table` or `namespace.table`.
        projection_schema: The columns to read, with their types.
        filter: A SQL predicate that picks the rows. It may use `$parameters`.
        columns: The names of the columns to read, in place of a schema class.
        ref: The branch, tag or commit to read it at, if not the run's own.
    """

    name: str
    projection_schema: type[TableSchema] | None = None
    filter: str | None = None
    columns: Sequence[str] | None = field(default=None, kw_only=True)
    ref: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Parameter:
    """The value of a parameter that the project file declares."""

    param_name: str
