"""What a model runs besides its query: hooks, and a materialization that writes its table."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Place
from headrace.core.names import TableName
from headrace.pipeline.code import Script

Phase = Literal["pre_hooks", "post_hooks"]
PHASES: tuple[Phase, Phase] = ("pre_hooks", "post_hooks")


class HookCall(Struct, frozen=True):
    """An entry of a model's `pre_hooks` or `post_hooks`, as it is written."""

    phase: Phase
    index: int
    place: Place
    kind: Literal["inline_sql", "sql", "python"]
    #: The SQL of an inline hook, or else the hook's name.
    text: str
    arguments: dict[str, Any]

    @property
    def label(self) -> str:
        name = "" if self.kind == "inline_sql" else f'("{self.text}")'
        return f"{self.phase}[{self.index}] {self.kind}{name}"


class ModelHook(Struct, frozen=True):
    """A compiled hook."""

    call: HookCall
    #: Statements, or a function.
    code: str | Script
    #: The nodes that it reads. A function's are by kind and folded name, as in `model:orders`.
    references: dict[str, TableName]
    #: Where its code is.
    place: Place


class ModelStatements(Struct, frozen=True):
    """All of a model's that needs the session for statements."""

    id: str
    name: str
    hooks: tuple[ModelHook, ...]
    #: For a materialization that writes the table, the query with its `@@@placeholders` left in.
    template: str | None = None

    @property
    def reads(self) -> dict[TableName, Place]:
        """What the hooks read. The model waits for that, but its rows do not depend on it."""
        return {table: hook.call.place for hook in self.hooks for table in hook.references.values()}

    def without_python_hooks(self) -> "ModelStatements":
        return replace(self, hooks=tuple(each for each in self.hooks if each.call.kind != "python"))
