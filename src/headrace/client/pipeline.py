"""Explaining and building the project."""

from collections.abc import Mapping

from headrace.client.arguments import Names, as_request
from headrace.client.base import ClientBase
from headrace.core.results import RunResult
from headrace.pipeline.lake_info import RefLike, name_of
from headrace.pipeline.request import Executor
from headrace.planner.summary import PlanSummary, summarize_plan
from headrace.runner.run import run


def plan(
    self: ClientBase,
    *,
    select: Names = (),
    exclude: Names = (),
    branch: RefLike = None,
    parameters: Mapping[str, object] | None = None,
    namespace: str | None = None,
    cache: bool = True,
    adopt: Names = (),
    prune: bool = False,
    discard: Names = (),
    virtual_env: RefLike = None,
    full_refresh: bool = False,
    allow_snapshot_full_refresh: bool = False,
    start_cursor: object = None,
    end_cursor: object = None,
    load: bool | None = None,
    python: bool = True,
    reload: bool = False,
    executor: Executor = "local",
) -> PlanSummary:
    """What `build` would run with these arguments, and why. It writes nothing."""
    return summarize_plan(self._workspace, as_request(**locals()))


def build(
    self: ClientBase,
    *,
    select: Names = (),
    exclude: Names = (),
    branch: RefLike = None,
    parameters: Mapping[str, object] | None = None,
    namespace: str | None = None,
    cache: bool = True,
    adopt: Names = (),
    prune: bool = False,
    discard: Names = (),
    virtual_env: RefLike = None,
    full_refresh: bool = False,
    allow_snapshot_full_refresh: bool = False,
    start_cursor: object = None,
    end_cursor: object = None,
    load: bool | None = None,
    python: bool = True,
    dry_run: bool = False,
    strict: bool = True,
    memory_limit: str | None = None,
    reload: bool = False,
    timeout: float | None = None,
    executor: Executor = "local",
    via: RefLike = None,
    on_failure: bool = True,
) -> RunResult:
    """Run what changed, and publish every table in one commit.

    If anything fails or Ctrl-C is pressed, a BuildError is raised, whose `result` has the same
    form as the one returned. The branch stays as it was, unless that `result` has a commit.

    Args:
        select: Selectors such as `orders+` or `tag:daily`. By default, every model.
        exclude: Selectors of what to leave out.
        branch: Where to publish. A new branch starts from the current one.
        parameters: Values for the parameters that the project file declares.
        namespace: The default namespace, in place of the project's.
        cache: False runs everything, changed or not.
        adopt: Models that may take over a table which was imported or is another project's.
        prune: Drop the project's tables that no model stores any more.
        discard: Tables that may lose rows which only the lake holds. `*` is all.
        virtual_env: As `branch`, but tasks and assets run there as on main.
        full_refresh: Build incremental and APPEND models anew.
        allow_snapshot_full_refresh: Confirm that for the snapshots which ask.
        start_cursor: For a backfill, the time or number from which incremental models work.
        end_cursor: Where they stop. It is not included.
        load: Whether loaders run. By default, as `auto_load_sources` says.
        python: False leaves out the tasks, assets and checks after the commit.
        dry_run: Run and check the models alone, publish nothing, and give their first rows.
        strict: False makes an expectation that returns False a warning.
        memory_limit: For DuckDB, such as "2GB".
        reload: Start the tables of append loaders anew, and set `ctx.is_reload`.
        timeout: The seconds after which the run is stopped.
        executor: "ray" runs the models on a Ray cluster: that of RAY_ADDRESS, else a new one.
        via: Build on this branch, and merge that into `branch`, which may be protected.
        on_failure: False does not start the project's `on_failure` command.
    """
    via = None if via is None else name_of(via)
    return run(self._workspace, as_request(**locals()))
