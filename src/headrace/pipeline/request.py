"""What a user asks of a project: one value, from the client to the planner and the runner."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from headrace.core.discards import DiscardGuard

Command = Literal["build", "audit", "test", "freshness", "check", "operation"]
Executor = Literal["local", "ray"]


class Bounds(Struct, frozen=True):
    """A window that the user sets, for a backfill. The end is exclusive."""

    start: str | None = None
    end: str | None = None


class RunRequest(Struct, frozen=True, kw_only=True):
    """`Client` and `Client.build` document the fields that are their arguments."""

    command: Command = "build"

    # Settings in place of the project file's.
    target: str | None = None
    variables: Mapping[str, Any] = {}
    namespace: str | None = None
    defer_to: str | None = None
    defer_sources_to: str | None = None
    profiles_dir: str | None = None
    threads: int | None = None
    parameters: Mapping[str, object] = {}

    # What runs.
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    #: Which of a dbt project's tests come with the selected nodes.
    indirect_selection: str | None = None
    cache: bool = True
    load: bool | None = None
    python: bool = True
    #: For the command "operation", the macro and its arguments.
    operation: str = ""
    arguments: Mapping[str, Any] = {}

    # How much history is redone.
    full_refresh: bool = False
    allow_snapshot_full_refresh: bool = False
    reload: bool = False
    bounds: Bounds = Bounds()

    # What is published, and where.
    #: None is the current branch, whose name is filled in before planning.
    branch: str | None = None
    #: The branch that the build starts from, if its commit is to be merged into `branch`.
    via: str | None = None
    #: Whether the branch is a virtual environment, where tasks and assets run as on main.
    is_environment: bool = False
    adopt: Sequence[str] = ()
    prune: bool = False
    discard: Sequence[str] = ()
    dry_run: bool = False

    # How it runs.
    strict: bool = True
    memory_limit: str | None = None
    executor: Executor = "local"
    #: Whether a failure starts the project's `on_failure` command.
    on_failure: bool = True
    #: When to give up, by `time.monotonic`.
    deadline: float | None = None
    #: Set by the runner as the run starts.
    run_id: str = ""

    @property
    def overrides(self) -> tuple[object, ...]:
        """The settings that change how the project file is read."""
        return self.target, self.variables, self.namespace, self.defer_to, self.defer_sources_to

    @property
    def has_selectors(self) -> bool:
        return bool(self.select or self.exclude)

    @property
    def publishes(self) -> bool:
        return self.command in ("build", "operation") and not self.dry_run

    @property
    def guard(self) -> DiscardGuard:
        """Tells which tables may lose rows. The planner first fills in the project's namespace."""
        return DiscardGuard(self.discard, self.namespace or "")
