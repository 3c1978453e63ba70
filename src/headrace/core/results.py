"""The result of a run, and the progress events that a listener receives while it goes on."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import HeadraceError, Place, Problem, counted
from headrace.core.splits import Split

_LONGEST_CELL = 1000

if TYPE_CHECKING:
    from concurrent.futures import Future


class Preview(Struct, frozen=True):
    """The first rows of a result, as text."""

    columns: tuple[str, ...]
    types: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]
    complete: bool

    def shown(self, mask: Callable[[str], str] = str) -> "Preview":
        """With each value masked, and then cut short if it is very long."""

        def cell(value: str | None) -> str | None:
            text = value and mask(value)
            return f"{text[:_LONGEST_CELL]}…" if text and len(text) > _LONGEST_CELL else text

        return replace(self, rows=tuple(tuple(map(cell, row)) for row in self.rows))


#: The reason of a node that is reused as its branch has it.
UNCHANGED = "unchanged"


class Extent(Struct, frozen=True):
    """Whether a table is updated in part or built whole."""

    mode: Literal["partial", "whole"]
    #: In part: the rows that the table gained and lost. A changed row counts in both.
    added: int | None = None
    removed: int | None = None
    #: Whole: the kind of reason for programs, the reason in words, and the construct at fault.
    why: str | None = None
    reason: str | None = None
    place: Place | None = None
    #: For a model with a cursor, the periods whose rows changed. `reason` then says why.
    periods: str | None = None

    def __str__(self) -> str:
        if self.periods:
            rows = f"{counted(self.added or 0, 'row')} added, {self.removed or 0:,} removed"
            return f"redid {self.periods} ({rows}): {self.reason}"
        if self.mode == "whole":
            return f"whole: {self.reason}" + (f" ({self.place})" if self.place else "")
        if self.added is None or self.removed is None:
            return "in part, if the change allows"
        return f"in part: {counted(self.added, 'row')} added, {self.removed:,} removed"


class NodeResult(Struct, frozen=True):
    id: str
    status: Literal["built", "reused", "skipped", "failed"]
    reason: str
    rows: int | None = None
    seconds: float = 0.0
    error: str | None = None
    #: The metadata that a task or an asset returned, and whether the asset produced anything.
    metadata: dict[str, Any] = {}
    materialized: bool = True
    #: How a table model was built.
    extent: Extent | None = None
    #: On a cluster, how a model's work was split over the nodes, or why it was not.
    split: Split | None = None


class CheckResult(Struct, frozen=True):
    id: str
    status: Literal["passed", "warned", "skipped", "failed"]
    message: str | None = None
    metadata: dict[str, Any] = {}
    #: The first rows that fail an audit.
    rows: Preview | None = None


class RunResult(Struct, frozen=True):
    run_id: str
    status: Literal["success", "failed"]
    #: Where the branch stands after the run. None if the run was dry, or failed before its commit.
    commit: str | None
    branch: str
    nodes: tuple[NodeResult, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    #: The tables that the commit changed, and those that it dropped.
    published: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    #: What is wrong beyond single nodes and checks, such as a compile error or a conflict.
    problems: tuple[Problem, ...] = ()
    #: In a dry run, the first rows of each model.
    previews: dict[str, Preview] = {}
    seconds: float = 0.0

    @property
    def errors(self) -> list[str]:
        """Every message that says why the run failed."""
        return [
            *(str(problem) for problem in self.problems if problem.severity == "error"),
            *(node.error for node in self.nodes if node.error),
            *(c.message for c in self.checks if c.status == "failed" and c.message),
        ]


class BuildError(HeadraceError):
    """A run failed. It published nothing, unless its `result` has a commit."""

    def __init__(self, result: RunResult) -> None:
        stands = (
            [f"Commit {result.commit[:12]} was published, and stands."] if result.commit else []
        )
        super().__init__(*result.errors, *stands)
        self.result = result

    def __reduce__(self) -> "tuple[type[BuildError], tuple[RunResult]]":
        """Pickle by the result, so that the error can cross from one process to another."""
        return BuildError, (self.result,)


INTERRUPTED = Problem("Interrupted.")


class RunStarted(Struct, frozen=True):
    run_id: str
    branch: str
    nodes: int
    checks: int


class Started(Struct, frozen=True):
    """A node or an expectation began to run."""

    id: str


class Printed(Struct, frozen=True):
    """A Python function wrote a line."""

    id: str
    line: str


class Paused(Struct, frozen=True):
    """A Python function is at a breakpoint. It goes on unless the listener gives a command."""

    #: What pdb has printed since the last command, with its prompt.
    output: str
    #: For the listener to set before it returns. It is cancelled if the run stops meanwhile.
    command: "Future[str]"


class Notice(Struct, frozen=True):
    """Something that the user should know, such as that a lake was made."""

    message: str


ImportStage = Literal["downloading", "checking", "reading", "writing"]


class ImportProgress(Struct, frozen=True):
    """How far an import is through its files. Each stage goes through them once."""

    stage: ImportStage
    files_done: int
    files: int
    bytes_done: int
    bytes: int


class VerifyProgress(Struct, frozen=True):
    """How far `lake verify` is through the lake's files."""

    files_done: int
    files: int
    bytes_done: int
    bytes: int


FileProgress = ImportProgress | VerifyProgress
Event = RunStarted | Started | Printed | Paused | NodeResult | CheckResult | Notice | FileProgress
Listener = Callable[[Event], None]
