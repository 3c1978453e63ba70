"""Python that runs before or after a model, and its `ctx`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from headrace.sdk.actions import Function, marked
from headrace.sdk.connection import Ask
from headrace.sdk.contexts import RunContext, Skippable
from headrace.sdk.references import SqlResourceRef


def hook(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    reads: SqlResourceRef | Sequence[SqlResourceRef] = (),
) -> Any:
    """Mark a function that `pre_hooks` and `post_hooks` can call. Its model waits for `reads`."""
    return marked("hook", function, name, reads, description=description)


class HookPhase(str, Enum):  # noqa: UP042 (a worker may run Python 3.10)
    PRE_HOOKS = "pre_hooks"
    POST_HOOKS = "post_hooks"

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True)
class HookRelation:
    name: str
    schema: str
    database: None
    #: What to write in SQL.
    qualified: str


class HookContext(Skippable, RunContext):
    def __init__(self, about: Mapping[str, Any], ask: Ask) -> None:
        super().__init__(about, ask)
        schema, name, qualified = about["destination"]
        self.destination = HookRelation(name, schema, None, qualified)
        self.model_name: str = about["model"]
        self.phase = HookPhase(about["phase"])
        self.hook_name: str = about["name"]
        self.hook_index: int = about["index"]

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return self.execute_sql(sql).fetchall()
