"""Checking the client's arguments, and turning them into a request."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from headrace.client.base import ClientBase
from headrace.core.errors import LakeError, ProjectError
from headrace.pipeline.lake_info import RefLike, name_of
from headrace.pipeline.request import Bounds, RunRequest

T = TypeVar("T")
Names = str | Sequence[str]
Values = Mapping[str, object] | None


def as_request(
    self: ClientBase,
    *,
    parameters: Values,
    branch: RefLike,
    virtual_env: RefLike = None,
    start_cursor: object = None,
    end_cursor: object = None,
    timeout: float | None = None,
    **fields: Any,
) -> RunRequest:
    """The client's own settings, with a method's arguments. `fields` keep their names."""
    if branch is not None and virtual_env is not None:
        raise ProjectError("--branch and --virtual-env both name the branch. Give one.")
    branch = virtual_env if branch is None else branch
    for name in fields.keys() & {"select", "exclude", "adopt", "discard"}:
        fields[name] = names_in(fields[name])
    return replace(
        self._workspace.settings,
        parameters=parameters or {},
        branch=None if branch is None else name_of(branch),
        is_environment=virtual_env is not None,
        bounds=Bounds(
            *(None if each is None else str(each) for each in (start_cursor, end_cursor))
        ),
        deadline=None if timeout is None else time.monotonic() + timeout,
        **fields,
    )


def names_in(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def checked_limit(limit: int | None) -> int | None:
    if limit is not None and limit < 0:
        raise LakeError(f"A limit cannot be {limit}. Give 0 or more.")
    return limit


def first(items: Iterable[T], limit: int | None) -> Iterator[T]:
    """All of them if the limit is None."""
    return islice(items, checked_limit(limit))


def begun(stream: Generator[T | None, None, None]) -> Iterator[T]:
    """Run a generator up to its first `yield None`, so that bad arguments fail at the call."""
    next(stream)
    return cast(Iterator[T], stream)
