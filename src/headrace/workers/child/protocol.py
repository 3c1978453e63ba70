"""What a worker is asked and what it answers, each as one line of JSON.

Before its reply, a job may send `{"ask": [...]}`, and waits for an `Answer`.
"""

from typing import Any, Literal, TypedDict

from headrace.core.shared_columns import SharedColumns

#: Keys that mark a macro's argument as a reference, or as a dict.
REFERENCE, PAIRS = "__reference__", "__pairs__"
#: The first item of a job's question for a command. The second is what pdb has printed.
DEBUGGER = "debugger"
#: In a row-wise model's output, the positions of the first and the last row that its call got.
ORIGIN = "__headrace_origin"


#: "variables" are all whose names start alike. "status" is a look at a path that does not open it.
ReadKind = Literal["variable", "variables", "file", "folder", "status", "package"]
#: Something that a job read, by name, and a path's stamp at that time.
Touch = tuple[ReadKind, str, tuple[int, int, int, int] | None]


class _Shared(TypedDict, total=False):
    shared: SharedColumns


class TableArgument(_Shared):
    #: An Arrow IPC file.
    path: str
    date64: list[str]


class RowWise(TypedDict):
    #: The table whose rows the function takes apart from each other.
    argument: str
    #: The positions at which groups of rows end, in order. No call may get rows of two groups.
    ends: list[int]
    #: Whether a second call on a row would do no harm.
    is_repeatable: bool
    #: Whether no call has shown the function's columns yet.
    is_first: bool
    #: Whether other rows go to other calls, so that this one need not show any columns.
    is_shard: bool


class _Kind(TypedDict):
    kind: Literal["model", "expectation", "udf", "macro", "describe", "action"]


class Request(_Kind, total=False):
    """What to call the function with. Each kind uses some of these."""

    tables: dict[str, TableArgument]
    #: The tables that it takes a batch at a time.
    streamed: list[str]
    values: dict[str, object]
    arguments: list[object]
    #: Where a table that it returns goes. For a loader, the start of its files' names.
    output: str
    #: A model's declared columns, which an empty list of rows does not tell.
    columns: list[str]
    #: Whether a model's result may leave untouched columns in the files of its inputs.
    shares: bool
    vectorized: bool
    row_wise: RowWise
    #: What the `ctx` of a macro or an action knows.
    context: dict[str, Any]


class Job(TypedDict):
    root: str
    #: The function's file, from the root.
    path: str
    function: str
    #: The text that was fingerprinted, by path. It runs even if the file has changed since.
    sources: dict[str, str]
    internet_access: bool
    request: Request
    #: Environment variables that only this job gets.
    variables: dict[str, str]


class Answer(TypedDict, total=False):
    value: Any
    #: An Arrow IPC file, which is the worker's to delete.
    table: str
    error: str


class Failure(TypedDict):
    message: str
    #: The innermost line of the project that was running.
    path: str | None
    line: int
    #: Whether an `assert` failed.
    assertion: bool


class Reply(TypedDict):
    #: A model's shared columns, an expectation's verdict, or a macro's SQL.
    value: Any
    failure: Failure | None
    #: The name of each `Cause` for which its result cannot be reused.
    causes: list[str]
    #: What it read besides its arguments.
    touches: list[Touch]
    #: Whether those include the files that native code opened.
    saw_native_code: bool
