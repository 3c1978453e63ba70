"""Explaining and building the project."""

import time
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from headrace.client.request import Names, Request
from headrace.client.runs import Runs
from headrace.client.values import RefLike
from headrace.core.errors import Problem, ProjectError
from headrace.core.results import RunResult
from headrace.model.updates import Bounds
from headrace.runner.options import Executor, RunOptions


class PlannedNode(Struct, frozen=True):
    id: str
    action: Literal["build", "reuse", "skip"]
    reason: str
    #: The kind of reason, for programs: a value of `planner.reasons.Why`. None for an action.
    why: str | None = None


class PlannedCheck(Struct, frozen=True):
    id: str
    action: Literal["run", "reuse"]


class PlanSummary(Struct, frozen=True):
    branch: str
    nodes: tuple[PlannedNode, ...]
    checks: tuple[PlannedCheck, ...]
    #: The project's tables that no model stores any more. `prune` drops them.
    orphans: tuple[str, ...]
    prune: bool
    problems: tuple[Problem, ...] = ()


class Pipeline(Runs):
    def plan(
        self,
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
    ) -> PlanSummary:
        """What `build` would run with these arguments, and why. It writes nothing."""
        from headrace.planner.branch_actions import why_withheld

        config = self._config(needs_project=True, namespace=namespace)
        branch = _either(branch, virtual_env)
        request = Request(
            select,
            exclude,
            parameters,
            namespace,
            cache,
            adopt,
            full_refresh,
            allow_snapshot_full_refresh,
            _bounds(start_cursor, end_cursor),
            load=load,
            python=python,
            prune=prune,
            reload=reload,
            discard=discard,
            is_environment=virtual_env is not None,
        )
        request = self._on_branch(request, self._branch_name(config, branch))
        with self._lake(config) as lake:
            plan = self._plan(
                config, lake, self._start_of(config, lake, branch), request, prepare=False
            )
        nodes = [
            PlannedNode(
                step.node.id,
                "build" if step.works else "reuse",
                str(step.reason),
                step.reason.why.value,
            )
            for step in plan.steps.values()
            if step.node.kind != "source"
        ]
        checks = [PlannedCheck(s.check.id, "run" if s.runs else "reuse") for s in plan.checks]
        first: list[PlannedNode] = []
        for action in plan.actions:
            if action.kind == "check":
                checks.append(PlannedCheck(action.id, "run"))
            else:
                (first if action.is_ingress else nodes).append(
                    PlannedNode(action.id, "build", "always runs")
                )
        nodes += [
            PlannedNode(action.id, "skip", why_withheld(action))
            for action in plan.withheld
            if action.kind != "check"
        ]
        at_stake = (
            Problem(
                f"{each.table} starts anew ({each.cause}). Unless all of its rows come again, "
                f"the build is refused without --discard {each.table}",
                each.place,
                "warning",
            )
            for each in plan.restarts
        )
        return PlanSummary(
            self._branch_name(config, branch),
            (*first, *nodes),
            tuple(checks),
            tuple(map(str, plan.orphans)),
            prune,
            (*plan.warnings, *at_stake),
        )

    def build(
        self,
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
        """
        request = Request(
            select,
            exclude,
            parameters,
            namespace,
            cache,
            adopt,
            full_refresh,
            allow_snapshot_full_refresh,
            _bounds(start_cursor, end_cursor),
            load=load,
            python=python,
            prune=prune,
            reload=reload,
            discard=discard,
            is_environment=virtual_env is not None,
        )
        request = replace(request, load=False, python=False) if dry_run else request
        options = RunOptions(
            dry_run=dry_run,
            strict=strict,
            prune=prune,
            memory_limit=memory_limit,
            executor=executor,
            previews=dry_run,
            reload=reload,
            bounds=request.bounds,
            deadline=None if timeout is None else time.monotonic() + timeout,
        )
        return self._run(request, _either(branch, virtual_env), options)


def _either(branch: RefLike, virtual_env: RefLike) -> RefLike:
    if branch is not None and virtual_env is not None:
        raise ProjectError("--branch and --virtual-env both name the branch. Give one.")
    return virtual_env if branch is None else branch


def _bounds(start: object, end: object) -> Bounds:
    return Bounds(*(None if value is None else str(value) for value in (start, end)))
