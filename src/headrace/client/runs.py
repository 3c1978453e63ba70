"""From a request to a run, and its result."""

import time
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.client.idle import IdleBuilds
from headrace.client.owners import identified, note_home
from headrace.client.request import Request
from headrace.client.values import RefLike, name_of
from headrace.client.workspace import Workspace
from headrace.core.errors import HeadraceError, ProjectError
from headrace.core.results import INTERRUPTED, BuildError, RunResult
from headrace.lake.lake import Lake
from headrace.lake.versioning.refs import MAIN, ref_key
from headrace.lake.versioning.snapshot import Snapshot
from headrace.project.settings.config import Config
from headrace.runner.options import RunOptions

if TYPE_CHECKING:
    from headrace.planner.plan import Plan


class Runs(Workspace):
    def _run(self, request: Request, branch: RefLike, options: RunOptions) -> RunResult:
        began = time.perf_counter()
        result = RunResult(options.run_id, "failed", None, name_of(branch or MAIN))
        try:
            _check_executor(options.executor)
            config = self._config(needs_project=True, namespace=request.namespace)
            options = replace(options, branch=self._branch_name(config, branch))
            result = replace(result, branch=options.branch)
            request = self._on_branch(request, options.branch)
            # Only a project that compiles gets a lake.
            plan = None if self._has_lake(config) else self._plan(config, None, None, request, True)
            with self._lake_for_writing(config) as lake, lake.leased(options.run_id):
                base = self._visit(config, lake).start_of(branch)
                idle = IdleBuilds(config, self._choices, lake, request, options)
                if not plan and (repeated := idle.repeat(base, self._listener)):
                    result = repeated
                else:
                    from headrace.client.planning import plan_request
                    from headrace.lake.maintenance.history_size import history_notice
                    from headrace.runner.run import run

                    if not plan or base.commit.parents:
                        plan = self._plan(config, lake, base, request, prepare=True)
                    if request.purpose == "build" and not options.dry_run:
                        note_home(plan, lake, base)
                    replan = partial(plan_request, plan.project, request, lake)
                    result, observed = run(plan, lake, base, options, self._listener, replan)
                    if observed is not None:
                        idle.foresee(plan, base, result, observed)
                    if notice := history_notice(lake, base, result.commit, config.keep_history):
                        self._notify(notice)
        except HeadraceError as error:
            result = replace(result, problems=error.problems)
        except KeyboardInterrupt:
            result = replace(result, problems=() if result.commit else (INTERRUPTED,))
        result = replace(result, seconds=round(time.perf_counter() - began, 3))
        if result.status == "failed":
            raise BuildError(result)
        return result

    def _on_branch(self, request: Request, branch: str) -> Request:
        is_limited = request.purpose == "build" and not request.is_environment
        return replace(request, branch=branch) if is_limited else request

    def _branch_name(self, config: Config, branch: RefLike) -> str:
        name = self._checkout(config).branch if branch is None else name_of(branch)
        ref_key("branch", name)
        return name

    def _plan(
        self,
        config: Config,
        lake: Lake | None,
        base: Snapshot | None,
        request: Request,
        prepare: bool,
    ) -> "Plan":
        from headrace.client.planning import plan_request
        from headrace.project.loading import load_project

        project = load_project(identified(config, lake), request.parameters or {})
        return plan_request(project, request, lake, base, prepare=self._notify if prepare else None)


def _check_executor(executor: str) -> None:
    if executor == "ray":
        from headrace.runner.ray.connection import cluster_address

        cluster_address()
    elif executor != "local":
        raise ProjectError(f'There is no executor "{executor}". Use "local" or "ray".')
