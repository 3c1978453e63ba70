"""The start of every run: open the lake, take the shortcut if nothing changed, else plan.

`load_build_commit.py` then carries the plan out. The compiler and DuckDB load only at that point.
"""

import os
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import HeadraceError, Problem, ProjectError
from headrace.core.results import INTERRUPTED, BuildError, RunResult
from headrace.lake.lake import Lake
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.request import RunRequest
from headrace.project.settings.config import Config
from headrace.runner.exports.progress import are_caught_up
from headrace.runner.no_change import NoChangeShortcut
from headrace.workspace.open_lake import OpenLake
from headrace.workspace.project_identity import record_location
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    from headrace.planner.plan import Plan


def run(workspace: Workspace, request: RunRequest) -> RunResult:
    """Carry out a request. Any failure, and Ctrl-C, is raised as a BuildError with the result."""
    began, named_branch = time.perf_counter(), request.branch
    run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"
    result = RunResult(run_id, "failed", None, named_branch or MAIN)
    tracker = ReadTracker(rechecks_actions=True)
    config, plan = None, None

    def make_plan(
        config: Config,
        lake: Lake | None,
        base: Snapshot | None,
        old_headers: dict[str, str] | None = None,
    ) -> "Plan":
        from headrace.engine.databases import start_database
        from headrace.planner.planning import plan_project

        start_database()
        return plan_project(config, request, lake, base, workspace.notify, tracker, old_headers)

    try:
        _check_executor(request.executor)
        if request.via is not None and request.dry_run:
            raise ProjectError("A dry run publishes nothing, so it takes no --via. Use --branch.")
        config = workspace.config(request, needs_project=True, tracker=tracker)
        result = replace(result, branch=workspace.branch_name(config, named_branch))
        request = replace(request, branch=result.branch, run_id=run_id)
        is_first = not workspace.has_lake(config)
        if is_first and (file := config.database_file) and file.is_file():
            workspace.notify(f"To go on from the tables in {file.name}, run `headrace move-in`.")
        # No lake is created for a project that does not compile.
        plan = make_plan(config, None, None) if is_first else None
        with workspace.lake_for_writing(config) as lake, lake.leased(run_id):
            base = _start(workspace.opened(config, lake), request, named_branch)
            shortcut = NoChangeShortcut(config, lake, request, tracker)
            may_repeat = not plan and are_caught_up(config, result.branch, base.id)
            last = shortcut.recall(base) if may_repeat else None
            if last and not (last.edited or last.saved.actions):
                result = shortcut.take(last.saved, base, workspace.listener)
            else:
                from headrace.lake.maintenance.history_size import history_notice
                from headrace.runner.load_build_commit import load_build_commit
                from headrace.workspace.git_commit import code_properties

                if not plan or base.commit.parents:  # Another writer may have filled a new lake.
                    plan = make_plan(config, lake, base, last.edited if last else None)
                models = None
                if last and plan.is_narrowed:
                    models = shortcut.models_for(last, plan, base)
                    plan = plan if models else make_plan(config, lake, base)
                if request.publishes:
                    record_location(plan.project.config, lake, base, plan.orphans)
                code = code_properties(config.root, tracker.paths) if request.publishes else {}
                result, repeatable = load_build_commit(
                    plan, request, lake, base, workspace, code, models
                )
                if repeatable:
                    shortcut.prepare(repeatable.plan, base, result, repeatable.observed, last)
                if notice := history_notice(lake, base, result.commit, config.keep_history):
                    workspace.notify(notice)
    except HeadraceError as error:
        result = replace(result, problems=error.problems)
    except KeyboardInterrupt:
        result = replace(result, problems=() if result.commit else (INTERRUPTED,))
    except Exception as error:
        fault = Problem(f"Headrace itself failed ({type(error).__name__}: {error}).")
        _tell(workspace, replace(result, status="failed", problems=(fault,)), request, config, plan)
        raise
    result = replace(result, seconds=round(time.perf_counter() - began, 3))
    if result.status == "failed":
        raise BuildError(_tell(workspace, result, request, config, plan))
    return result


def _start(opened: OpenLake, request: RunRequest, branch: str | None) -> Snapshot:
    """The commit that the run builds on."""
    if request.via is None:
        return opened.start_of_write(branch) if request.publishes else opened.start_of(branch)
    from headrace.lake.versioning.via import Via
    from headrace.runner.publish.merge_checks import QueryRowChecker

    row_checker = QueryRowChecker(opened.lake, opened.config)
    via = Via(opened.branch(request.via), opened.branch(branch), row_checker)
    return via.catch_up(opened.start_of(branch))


def _tell(
    workspace: Workspace,
    result: RunResult,
    request: RunRequest,
    config: Config | None,
    plan: "Plan | None",
) -> RunResult:
    """Run the project's hook for a failed build. Who pressed Ctrl-C knows of it already."""
    if request.command != "build" or request.dry_run or INTERRUPTED in result.problems:
        return result
    from headrace.runner.failure_hook import run_failure_hook

    project = plan.project if plan else None
    warnings = run_failure_hook(workspace.project_dir, result, request, config, project)
    return replace(result, problems=(*result.problems, *warnings))


def _check_executor(executor: str) -> None:
    if executor == "ray":
        from headrace.runner.ray.connection import cluster_address

        cluster_address()
    elif executor != "local":
        raise ProjectError(f'There is no executor "{executor}". Use "local" or "ray".')
