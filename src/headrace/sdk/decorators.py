"""Decorators that mark functions. Headrace reads their arguments from the source text.

Each returns the function unchanged, so a model can be called like any function in a test.
"""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

ModelMaterializationStrategy = Literal["NONE", "REPLACE", "APPEND", "OVERWRITE_PARTITIONS"]
ModelCacheStrategy = Literal["NONE", "DEFAULT"]

Function = TypeVar("Function", bound=Callable[..., object])


def _unchanged(function: Function) -> Function:
    return function


def model(
    name: str | None = None,
    partitioned_by: str | Sequence[str] | None = None,
    materialization_strategy: ModelMaterializationStrategy | None = None,
    cache_strategy: ModelCacheStrategy | None = None,
    overwrite_filter: str | None = None,
    internet_access: bool | None = None,
    *,
    columns: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
) -> Callable[[Function], Function]:
    """Mark a function that takes Arrow tables and returns one.

    Args:
        name: `table` or `namespace.table`. The function's name by default.
        partitioned_by: Columns, or transforms such as `day(at)` and `bucket(8, id)`.
        materialization_strategy: What is written to the lake. The project's default if None.
        cache_strategy: "NONE" runs the model in every build.
        overwrite_filter: The rows that OVERWRITE_PARTITIONS replaces, as a SQL predicate.
        internet_access: Whether the function may open network connections.
        columns: The names of the output columns, for a model with no schema class.
        tags: Labels for `--select tag:...`.
    """
    return _unchanged


def expectation(internet_access: bool | None = None) -> Callable[[Function], Function]:
    """Mark a function that must return True of its tables before a run publishes."""
    return _unchanged


def python(
    version: str | None = None, pip: dict[str, str] | None = None
) -> Callable[[Function], Function]:
    """Give a function its own environment: `python("3.13", pip={"polars": "2.2.0"})`."""
    return _unchanged
