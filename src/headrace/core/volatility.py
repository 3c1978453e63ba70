"""Why a result cannot be reused: the same code on the same inputs may give other rows.

`sql/volatility.py` and `project/python/volatility.py` find causes in the text of code, and
`workers/child/tracking` sees them as it runs. Only the standard library is used, for the workers.
"""

from enum import Enum, unique
from typing import Any


@unique
class Cause(Enum):
    """Each value is the cause in words. The detail goes into `{}`, or else follows in brackets.

    The lake stores these words, so they are part of its format.
    """

    CLOCK = "uses the clock"
    RANDOM = "uses randomness"
    UNSEEDED = "uses randomness with no seed"
    SAMPLE = "takes a sample with no seed"
    NETWORK = "uses the network"
    FILE_TIMES = "reads the times of files"

    # In SQL.
    SESSION = "uses the session"
    CATALOG = "lists tables"
    TABLE_FUNCTION = "calls {}()"
    COMPUTED_PATH = "reads files by a computed path"
    URL = "reads {}:// addresses"
    UNTRACKED_FILES = "reads {}, which cannot be tracked"

    DEFERRED = "is rendered within the run"
    STATEMENT_STATE = "uses {}, which lasts only for the run"

    # In Python.
    FILES = "reads files"
    NATIVE_FILES = "reads files from native code"
    UNSTABLE_FILE = "reads {}, which changed or is no plain file"
    PROCESS = "reads the process environment"
    PROGRAM = "starts another program"
    DYNAMIC_CODE = "loads code by name"
    BREAKPOINT = "stops at a breakpoint"
    SECRET = "reads a secret"
    SECRET_PATH = "reads a path with a secret in its name"

    # In a model's options.
    NO_CACHE = "has cache_strategy NONE"
    INTERNET_ACCESS = "may use the network (internet_access)"
    ROLLING_WINDOW = "its window ends at the present"
    FRESHNESS = "reads the clock"

    # During a run.
    INPUT = "input {} cannot be reused"
    CHANGED_FILES = "{} changed after the plan was made"
    CHANGED_WHILE_READ = "{} changed while it ran"
    STATEMENT = "a statement changed its table"
    BATCHES_LEFT = "has batches left"
    OTHER_PACKAGES = "ran with other packages"

    #: Other words, which another release stored. It must come last, as it matches any text.
    UNKNOWN = "{}"


class Volatility:
    """A cause, with the function, path or table that shows it.

    It is no Struct or dataclass, as msgspec would then not let the lake store it as text.
    """

    __slots__ = ("cause", "detail")

    def __init__(self, cause: Cause, detail: str = "") -> None:
        self.cause, self.detail = cause, detail

    def __str__(self) -> str:
        words = self.cause.value
        if "{}" in words:
            return words.format(self.detail)
        return f"{words} ({self.detail})" if self.detail else words

    def __repr__(self) -> str:
        return f"Volatility({self.cause}, {self.detail!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Volatility) and as_pair(self) == as_pair(other)

    def __hash__(self) -> int:
        return hash((self.cause, self.detail))


def as_pair(volatility: Volatility) -> tuple[str, str]:
    """msgspec's `enc_hook` for caches."""
    return volatility.cause.name, volatility.detail


def from_pair(kind: type, value: Any) -> Any:
    """msgspec's `dec_hook` for caches."""
    return Volatility(Cause[value[0]], value[1]) if kind is Volatility else value
