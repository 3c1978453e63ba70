"""Decorators that mark functions. Headrace reads their arguments from the source text.

Each returns the function unchanged, so a model can be called like any function in a test.
"""

from collections.abc import Callable, Mapping, Sequence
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
    columns: Sequence[str] | Mapping[str, object] | None = None,
    tags: Sequence[str] | None = None,
    row_wise: bool | None = None,
    **options: object,
) -> Callable[[Function], Function]:
    """Mark a function that takes Arrow tables and returns one.

    Args:
        name: `table` or `namespace.table`. The function's name by default.
        partitioned_by: Columns, or transforms such as `day(at)` and `bucket(8, id)`.
        materialization_strategy: What is written to the lake. The project's default if None.
        cache_strategy: "NONE" runs the model in every build.
        overwrite_filter: The rows that OVERWRITE_PARTITIONS replaces, as a SQL predicate.
        internet_access: Whether the function may open network connections.
        columns: The names of the output columns, or options such as audits for each.
        tags: Labels for `--select tag:...`.
        row_wise: Whether each output row comes of one row of the first input alone. The function
            is then called on new rows only.
        options: Any other option of a SQL model's header, such as `audits` or `migrate_from`.
    """
    return _unchanged


def expectation(
    internet_access: bool | None = None, *, severity: Literal["error", "warn"] | None = None
) -> Callable[[Function], Function]:
    """Mark a function that must return True of its tables before a run publishes.

    With `severity="warn"`, returning False or failing an `assert` is only reported.
    """
    return _unchanged


def python(
    version: str | None = None, pip: dict[str, str] | None = None
) -> Callable[[Function], Function]:
    """Give a function its own environment: `python("3.13", pip={"polars": "2.2.0"})`."""
    return _unchanged


def resources(
    cpus: float | None = None,
    memory: int | str | None = None,
    memory_swap: int | str | None = None,
    timeout: int | None = None,
) -> Callable[[Function], Function]:
    """Give a model `timeout` seconds. The rest sizes Bauplan's containers, and has no effect."""
    return _unchanged


def extras(*names: str) -> Callable[[Function], Function]:
    """Accepted for Bauplan's projects. Headrace's SDK has no optional parts to install."""
    return _unchanged


def udf(
    *,
    arguments: dict[str, str],
    returns: str,
    description: str | None = None,
    vectorized: bool | None = None,
    runtime_version: str | None = None,
    packages: Sequence[str] | None = None,
    entry_point: str | None = None,
    schema: str | None = None,
    tags: Sequence[str] | None = None,
) -> Callable[[Function], Function]:
    """Mark the function of a file under `functions/` as a scalar function, named after the file.

    Args:
        arguments: The SQL type of each argument, by name.
        returns: The SQL type of the result.
        description: Its docstring by default.
        vectorized: Whether it takes and returns whole Arrow arrays. By default, whether its
            arguments are annotated as such.
        runtime_version: The Python version of an environment of its own.
        packages: That environment's requirements, such as "scipy==1.14.1".
        entry_point: Another function of the file to call in its place.
        schema: Its namespace.
        tags: Labels for `--select tag:...`.
    """
    return _unchanged
