"""Decorators for the Python nodes that have effects. Each works with or without a call."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from headrace.sdk.references import SqlResourceRef
from headrace.sdk.retries import RetryPolicy

Function = Callable[..., Any]
Dependency = Function | SqlResourceRef
Dependencies = Dependency | Sequence[Dependency]
Columns = Sequence[Mapping[str, object]]

DECORATORS = ("task", "asset", "check", "loader", "factory")
_MARK = "__headrace_declaration__"


@dataclass(frozen=True)
class ActionDeclaration:
    kind: str
    name: str
    depends_on: tuple[Any, ...]
    retry: RetryPolicy | None
    #: The other options that were given.
    options: dict[str, Any]


def declaration_of(function: object) -> ActionDeclaration | None:
    return getattr(function, _MARK, None)


def task(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    depends_on: Dependencies = (),
    tags: Sequence[str] = (),
    group: str | None = None,
    description: str | None = None,
    meta: Mapping[str, object] | None = None,
    retry: RetryPolicy | None = None,
    branches: str | Sequence[str] = (),
) -> Any:
    """Mark a function of a `TaskContext`. It runs after the commit, unless a loader needs it.

    After the commit it runs on main, and on the `branches` named, such as "staging" or "*".
    """
    return marked("task", **locals())


def asset(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    depends_on: Dependencies = (),
    tags: Sequence[str] = (),
    group: str | None = None,
    description: str | None = None,
    meta: Mapping[str, object] | None = None,
    retry: RetryPolicy | None = None,
    branches: str | Sequence[str] = (),
    columns: Columns = (),
    column_lineage: Mapping[str, Columns] | None = None,
) -> Any:
    """Mark a task that makes something outside the lake. Its columns only describe that."""
    return marked("asset", **locals())


def check(
    function: Function | None = None,
    /,
    *,
    depends_on: Dependencies = (),
    name: str | None = None,
    severity: Literal["error", "warn"] = "error",
    tags: Sequence[str] = (),
    group: str | None = None,
    description: str | None = None,
    meta: Mapping[str, object] | None = None,
) -> Any:
    """Mark a function of a `CheckContext` that judges the results of what it depends on."""
    return marked("check", **locals())


def loader(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    depends_on: Dependencies = (),
    description: str | None = None,
    destination: str | None = None,
    write_strategy: Literal["table", "append", "delete_insert", "merge"] | None = None,
    cursor_column: str | None = None,
    unique_key: str | Sequence[str] | None = None,
    deleted_column: str | None = None,
    on_error: Literal["fail", "keep"] | None = None,
    columns: Columns = (),
    contract: Literal["none", "enforced"] | None = None,
    retry: RetryPolicy | None = None,
) -> Any:
    """Mark a function of a `LoaderContext` that gives the rows of the managed source of its name.

    It returns or yields dicts, or anything that a model may return, or it returns a dlt source.
    The source's own options win.
    """
    return marked("loader", **locals())


def factory(function: Function | None = None, /) -> Any:
    """Mark a function of no arguments that returns tasks, assets, loaders or checks."""
    return marked("factory", function)


def marked(
    kind: str,
    function: Function | None,
    name: str | None = None,
    depends_on: Any = (),
    retry: RetryPolicy | None = None,
    **options: Any,
) -> Any:
    """The function with its declaration or, without a function, the decorator that adds that."""

    def mark(function: Function) -> Function:
        if not callable(function):
            raise TypeError(f"{kind}() takes its options by name, as in name={function!r}.")
        given = options | {"description": options.get("description") or inspect.getdoc(function)}
        given = {key: value for key, value in given.items() if value not in (None, ())}
        several = depends_on if isinstance(depends_on, list | tuple | set) else [depends_on]
        needs = tuple(each for each in several if each is not None)
        setattr(
            function, _MARK, ActionDeclaration(kind, name or function.__name__, needs, retry, given)
        )
        return function

    return mark if function is None else mark(function)
