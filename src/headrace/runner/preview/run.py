"""Running just enough of the project to read some of its nodes."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from headrace.compiler.checked import owner_of
from headrace.compiler.pinned_inputs import with_pinned_inputs
from headrace.core.errors import DataError, Place
from headrace.core.names import TableName
from headrace.core.results import RunStarted
from headrace.core.sql_text import SqlText
from headrace.lake.lake import Lake
from headrace.lake.versioning.commits import CommitMetadata, stage
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.refs import resolve
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import PythonCode, Query, SqlCode
from headrace.pipeline.deferred import DeferredCode, LiveRun, deferred
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node, source_relation
from headrace.pipeline.request import RunRequest
from headrace.pipeline.selection import Selection
from headrace.planner.discards import emptied
from headrace.planner.plan import Plan, make_plan
from headrace.planner.renames import find_renames
from headrace.planner.scope import gather
from headrace.project.project import Project
from headrace.runner.execution import Execution, execution
from headrace.runner.report import Report
from headrace.workers import environments
from headrace.workers.pool import WorkerPool
from headrace.workspace.workspace import Workspace

_READER = source_relation("", "preview")


class PreviewRun:
    """What it computes is kept for reuse, so a build that follows does not compute it again."""

    def __init__(
        self,
        workspace: Workspace,
        project: Project,
        request: RunRequest,
        lake: Lake,
        base: Snapshot,
    ) -> None:
        self._workspace, self._project, self._request = workspace, project, request
        self._lake, self._base = lake, with_pinned_inputs(project, base, None) or base

    def _forget(self, tables: Collection[TableName]) -> None:
        """Go on as if the lake did not have these tables."""
        if tables:
            note = CommitMetadata("Preview", draft=True)
            self._base = stage(self._base, dict.fromkeys(tables), note)

    def plan(
        self,
        graph: Graph,
        selected: set[TableName],
        wanted: Collection[TableName],
        last: Node | None = None,
        anew: Collection[TableName] = (),
    ) -> Plan:
        """A plan that makes the `wanted` readable, and then runs `last`.

        Stored models that are not `selected` are read from the lake. The tables in `anew` are
        built as if the lake did not have them. No Python hook runs, as it may act outside the lake.
        """
        project, config, place = self._project, self._project.config, Place("")
        owner = owner_of(config)
        built = (n for n in project.nodes if n.table in selected and n.table not in anew)
        renames = find_renames(project.nodes, built, self._base, owner, self._request.guard)
        self._base = renames.applied(self._base)
        self._forget(anew)
        shown = {table: graph.nodes[table].without_statements() for table in anew}
        statements = {key: own.without_python_hooks() for key, own in graph.statements.items()}
        graph = replace(graph, nodes=graph.nodes | shown, statements=statements)
        code = SqlCode(SqlText("", place), Query("", ""), dict.fromkeys(wanted, place))
        reader = replace(last or Node("model", "", _READER, place, code), kind="model")
        whole = replace(graph, nodes=graph.nodes | {_READER: reader}, checks=())
        scope = gather(whole, self._base, config, Selection(selected | {_READER}))
        nodes = {table: node for table, node in scope.nodes.items() if table != _READER}
        scope = replace(scope, nodes=nodes | ({_READER: last} if last else {}), wanted=(*wanted,))
        environments.prepare(scope.environments, self._workspace.notify)
        plan = make_plan(
            project, graph, scope, self._lake, self._base, owner, self._request, renames.origins
        )
        return replace(plan, hooks=replace(project.hooks, end=()))

    @contextmanager
    def performed(self, plan: Plan) -> Iterator[Execution]:
        """Carry out a plan. Its session then reads the results under the models' names."""
        lake, request, config = self._lake, self._request, self._project.config
        self._forget(emptied(plan))
        report = Report(plan, self._workspace.listener)
        report.emit(RunStarted(request.run_id, request.branch or MAIN, len(report.nodes), 0))
        with (
            WorkerPool(config.timezone, report.emit) as pool,
            execution(plan, request, lake, self._base, pool, report) as work,
        ):
            try:
                work.perform()
                if not report.succeeded:
                    refused = "A model would lose rows. `headrace build --dry-run` says which."
                    raise DataError(*report.failures or [refused])
                yield work
            finally:
                work.files.close()
                lake.store.flush()
                lake.storage.remove(work.steps.unrepeatable)
                lake.trim_cache(config.cache_size, besides=request.run_id)

    def rendered(
        self,
        graph: Graph,
        selected: set[TableName],
        name: str,
        code: SqlCode,
        use: Callable[[LiveRun, str], None] = lambda *_: None,
    ) -> str | None:
        """The SQL that code comes to within a run, where `use` may run it. None if it is Python."""
        found: list[str] = []

        def render(live: LiveRun) -> SqlText:
            text = code.render(live) if isinstance(code, DeferredCode) else code.text
            if not isinstance(text, PythonCode):
                found.append(text.text)
                use(live, text.text)
            return SqlText("SELECT 1", code.text.start)

        before = code.before if isinstance(code, DeferredCode) else ()
        probe = deferred(code.text, code.reads, render, before)
        last = Node("source", name, _READER, code.text.start, probe)  # A source stores nothing.
        with self.performed(self.plan(graph, selected, code.reads, last)):
            return found[0] if found else None


@contextmanager
def preview_run(
    workspace: Workspace, project: Project, request: RunRequest, start: Snapshot | None
) -> Iterator[PreviewRun]:
    """A run on that commit. `start` is None if there is no lake yet, which is then created."""
    config, run_id = project.config, os.urandom(8).hex()
    request = replace(request, dry_run=True, run_id=run_id, namespace=config.namespace)
    with workspace.lake_for_writing(config) as lake, lake.leased(run_id):
        request = replace(request, branch=workspace.branch_name(config, None))
        base = Snapshot(lake.store, start.id) if start else resolve(lake.store, MAIN)
        yield PreviewRun(workspace, project, request, lake, base)
