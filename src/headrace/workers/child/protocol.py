"""What a worker is asked and what it answers, each as one line of JSON."""

from typing import TypedDict


class TableArgument(TypedDict):
    #: An Arrow IPC file.
    path: str
    date64: list[str]


class Job(TypedDict):
    root: str
    #: The function's file, from the root.
    path: str
    function: str
    #: The text that was fingerprinted, by path. It runs even if the file has changed since.
    sources: dict[str, str]
    tables: dict[str, TableArgument]
    values: dict[str, object]
    #: Where a model's table goes. None for an expectation, which returns a boolean.
    output: str | None
    #: The declared columns, which an empty list of rows does not tell.
    columns: list[str]
    internet_access: bool


class Failure(TypedDict):
    message: str
    #: The innermost line of the project that was running.
    path: str | None
    line: int
    #: Whether an `assert` failed.
    assertion: bool


class Reply(TypedDict):
    #: A model's number of rows, or an expectation's verdict.
    value: int
    failure: Failure | None
    #: What the function was seen to touch besides its arguments.
    signs: list[str]
    #: Whether the worker holds code that the next job must not find loaded.
    spent: bool
