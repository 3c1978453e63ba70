"""Checking, explaining and building the project."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from headrace.client.workspace import PathLike, Workspace
from headrace.graph.errors import HeadraceError, Problem, ProjectError
from headrace.graph.names import checked_namespace
from headrace.graph.nodes import Graph
from headrace.graph.results import BuildError, RunResult
from headrace.lake.lake import Lake
from headrace.lake.objects import Owner
from headrace.lake.refs import MAIN, branch_ref, resolve
from headrace.lake.snapshot import Snapshot
from headrace.project.config import Config

if TYPE_CHECKING:
    from headrace.planner.plan import Plan
    from headrace.project.loading import Project

Names = str | Sequence[str]


class Compiled(Struct, frozen=True):
    """A project that has no errors."""

    #: The DAG artifact.
    dag: dict[str, Any]
    #: Tables, files and parameter values that a build would miss.
    problems: tuple[Problem, ...]
    #: The SQL models that can only be bound once an input of theirs has run.
    unbound: tuple[str, ...]
    #: Where `write_dag` writes by default.
    dag_path: Path

    def write_dag(self, path: PathLike | None = None) -> Path:
        target = Path(path or self.dag_path)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(json.dumps(self.dag, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise ProjectError(f"Cannot write {target}: {error.strerror}.") from error
        return target


class PlannedNode(Struct, frozen=True):
    id: str
    action: Literal["build", "reuse"]
    reason: str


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


class _Request(Struct, frozen=True):
    select: Names
    exclude: Names
    parameters: Mapping[str, object] | None
    namespace: str | None
    cache: bool
    adopt: Names


class Pipeline(Workspace):
    def compile(
        self,
        *,
        parameters: Mapping[str, object] | None = None,
        branch: str = MAIN,
        sql_analysis: bool = True,
    ) -> Compiled:
        """Check the project without running anything. Raises a ProjectError with every error."""
        from headrace.compiler.artifact import artifact
        from headrace.graph.code import SqlCode

        config = self._config(needs_project=True)
        with self._lake(config) as lake:
            snapshot = self._start_of(lake, branch) if lake else None
            _, graph, _ = _compiled(config, snapshot, parameters, None, sql_analysis, "warning")
        unbound = (
            node.id
            for table, node in graph.nodes.items()
            if node.kind == "model" and isinstance(node.code, SqlCode) and table not in graph.bound
        )
        name = "sqlbuild_dag.json" if config.format == "sqlbuild" else "headrace_dag.json"
        warnings = _lacking(graph, "warning")
        return Compiled(
            artifact(graph, config.name), warnings, tuple(unbound), config.root / "target" / name
        )

    def dag(self, *, parameters: Mapping[str, object] | None = None) -> dict[str, Any]:
        """The nodes, edges and checks, as the DAG artifact."""
        return self.compile(parameters=parameters).dag

    def plan(
        self,
        *,
        select: Names = (),
        exclude: Names = (),
        branch: str = MAIN,
        parameters: Mapping[str, object] | None = None,
        namespace: str | None = None,
        cache: bool = True,
        adopt: Names = (),
        prune: bool = False,
    ) -> PlanSummary:
        """What `build` would run with these arguments, and why. It writes nothing."""
        branch_ref(branch)
        config = self._config(needs_project=True)
        request = _Request(select, exclude, parameters, namespace, cache, adopt)
        with self._lake(config) as lake:
            plan = self._plan(
                config, lake, self._start_of(lake, branch) if lake else None, request, prepare=False
            )
        return PlanSummary(
            branch,
            tuple(
                PlannedNode(step.node.id, "build" if step.works else "reuse", step.reason)
                for step in plan.steps.values()
                if step.node.kind == "model"
            ),
            tuple(PlannedCheck(s.check.id, "run" if s.runs else "reuse") for s in plan.checks),
            tuple(map(str, plan.orphans)),
            prune,
        )

    def build(
        self,
        *,
        select: Names = (),
        exclude: Names = (),
        branch: str = MAIN,
        parameters: Mapping[str, object] | None = None,
        namespace: str | None = None,
        cache: bool = True,
        adopt: Names = (),
        prune: bool = False,
        dry_run: bool = False,
        strict: bool = True,
        memory_limit: str | None = None,
    ) -> RunResult:
        """Run what changed, and publish every table in one commit.

        If anything fails or Ctrl-C is pressed, the branch stays as it was and a BuildError is
        raised, whose `result` has the same form as the one returned.

        Args:
            select: Selectors such as `orders+` or `tag:daily`. By default, every model.
            exclude: Selectors of what to leave out.
            branch: Where to publish. A new branch starts from main.
            parameters: Values for the parameters that the project file declares.
            namespace: The default namespace, in place of the project's.
            cache: False runs everything, changed or not.
            adopt: Models that may take over a table which was imported or is another project's.
            prune: Drop the project's tables that no model stores any more.
            dry_run: Run and check, publish nothing, and give each model's first rows.
            strict: False makes an expectation that returns False a warning.
            memory_limit: For DuckDB, such as "2GB".
        """
        from headrace.runner.run import INTERRUPTED, RunOptions, new_run_id, run

        began = time.perf_counter()
        options = RunOptions(new_run_id(), branch, dry_run, strict, prune, memory_limit)
        request = _Request(select, exclude, parameters, namespace, cache, adopt)
        result = RunResult(options.run_id, "failed", None, branch)
        try:
            branch_ref(branch)
            config = self._config(needs_project=True)
            with self._lake(config) as lake:
                base = self._start_of(lake, branch) if lake else None
                plan = self._plan(config, lake, base, request, prepare=True)
                if lake and base:
                    result = run(plan, lake, base, options, self._listener)
            if not base:  # Only a project that compiles gets a lake.
                with self._lake_for_writing(config) as lake:
                    result = run(plan, lake, _first_commit(lake), options, self._listener)
        except HeadraceError as error:
            result = replace(result, problems=error.problems)
        except KeyboardInterrupt:
            result = replace(result, problems=() if result.commit else (INTERRUPTED,))
        result = replace(result, seconds=round(time.perf_counter() - began, 3))
        if result.status == "failed":
            raise BuildError(result)
        return result

    def _plan(
        self,
        config: Config,
        lake: Lake | None,
        base: Snapshot | None,
        request: _Request,
        prepare: bool,
    ) -> "Plan":
        from headrace.planner import ownership
        from headrace.planner.plan import make_plan
        from headrace.planner.scope import gather
        from headrace.planner.selection import select
        from headrace.workers import environments

        project, graph, owner = _compiled(
            config, base, request.parameters, request.namespace, True, "error"
        )
        scope = gather(
            graph, base, select(graph, _listed(request.select), _listed(request.exclude))
        )
        adopted = ownership.adopted(scope, base, owner, _listed(request.adopt))
        if prepare:
            environments.prepare(scope.environments, self._notify)
        plan = make_plan(project, graph, scope, lake, base, owner, request.cache)
        return replace(plan, adopted=adopted, orphans=ownership.orphans(graph, base, owner))


def _compiled(
    config: Config,
    snapshot: Snapshot | None,
    parameters: Mapping[str, object] | None,
    namespace: str | None,
    sql_analysis: bool,
    lacking: Literal["warning", "error"],
) -> "tuple[Project, Graph, Owner]":
    from headrace.compiler.compile import compile_project
    from headrace.project.loading import load_project

    override = checked_namespace(namespace) if namespace not in (None, config.namespace) else None
    owner = Owner(config.identity, config.target, override)
    project = load_project(
        replace(config, namespace=override or config.namespace), parameters or {}
    )
    graph = compile_project(project, snapshot, owner, sql_analysis)
    if graph.problems:
        raise ProjectError(*graph.problems, *_lacking(graph, lacking))
    return project, graph, owner


def _lacking(graph: Graph, severity: Literal["warning", "error"]) -> tuple[Problem, ...]:
    problems = {replace(p, severity=severity) for each in graph.lacking.values() for p in each}
    return tuple(sorted(problems, key=lambda problem: (problem.place, problem.message)))


def _first_commit(lake: Lake) -> Snapshot:
    """The empty commit, which a plan made before there was a lake has read."""
    snapshot = resolve(lake.store, MAIN)
    while parent := snapshot.parent():
        snapshot = parent
    return snapshot


def _listed(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
