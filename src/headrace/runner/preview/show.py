"""One model's first rows, final SQL or query plan, from the code as it is now."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property

from msgspec.structs import replace

from headrace.compiler.subset import compiled_with_errors, require_sound
from headrace.core.errors import DataError, ProjectError, did_you_mean, listed
from headrace.core.names import fold, literal, quote
from headrace.core.results import Preview
from headrace.core.secrets.masking import Mask
from headrace.engine.errors import QueryError
from headrace.engine.previews import preview
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import SqlCode
from headrace.pipeline.deferred import DeferredCode, LiveRun
from headrace.pipeline.env_vars import concealed_code
from headrace.pipeline.graph import Graph
from headrace.pipeline.lake_info import RefLike
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.placeholders import PLACEHOLDER
from headrace.pipeline.request import RunRequest
from headrace.pipeline.updates import Incremental, cursor_of, window_use
from headrace.planner.plan import Plan
from headrace.planner.selection import upstream_of
from headrace.project.loading import load_project
from headrace.project.project import Project
from headrace.project.settings.secrets import masker
from headrace.runner.execution import Execution
from headrace.runner.preview.run import PreviewRun, preview_run
from headrace.workspace.project_identity import identified
from headrace.workspace.workspace import Workspace
from headrace.write.contracts import shape


class ModelPreview:
    """What the model reads is built first where it is new or edited. Secrets are masked."""

    def __init__(
        self,
        workspace: Workspace,
        request: RunRequest,
        project: Project,
        start: Snapshot | None,
        name: str,
    ) -> None:
        is_declared = any(_is_named(node, name) for node in project.nodes)
        if not is_declared and project.ad_hoc and (inlined := project.ad_hoc.inlined_model(name)):
            project = replace(project, nodes=(*project.nodes, inlined))
        self._workspace, self._request, self._start = workspace, request, start
        self._project = project
        self._graph = graph = compiled_with_errors(project, start)
        self._node = _find(project, graph, name)
        self._upstream = upstream_of(graph, {self._node.table})
        require_sound(project, graph, (graph.nodes[t] for t in self._upstream if t in graph.nodes))

    def rows(self, limit: int | None) -> Preview:
        """A model that keeps history shows what a first build would give."""
        node = self._node
        with self._run() as run:
            plan = self._first_build(run)
            # DuckDB can stop at the limit, where a build would compute and store every row.
            is_direct = plan.steps[node.table].runs and not plan.is_live and _is_its_query(node)
            with run.performed(self._without_model(plan) if is_direct else plan) as work:
                session = work.session

                def read() -> Preview:
                    with self._located(work):
                        stored = None if is_direct else work.outputs.tables[node.table]
                        rows = session.scan(stored) if stored else self._query(session)
                        return preview(session, rows, limit)

                found = session.interruptibly(read)
        masked = (tuple(cell and self._mask(cell) for cell in row) for row in found.rows)
        return replace(found, rows=tuple(masked))

    def sql(self) -> str:
        """Nothing runs, unless the model's template asks the database."""
        code = self._sql_code()
        if isinstance(code, DeferredCode):
            with self._run() as run:
                text = self._rendered(run, code, None)
        else:
            text = concealed_code(code).text.text
        return self._mask(PLACEHOLDER.sub(r"@@ENV:\1", text)).strip()

    def query_plan(self) -> str:
        """The query runs whole, so that each operator has its rows and its time."""
        node, code = self._node, self._sql_code()
        with self._run() as run:
            if isinstance(code, DeferredCode) or self._project.hooks:
                plans: list[str] = []
                self._rendered(run, code, plans)
                return self._mask(plans[0])
            if window_use(code.text.text):
                plan = self._first_build(run, with_inputs=True)
            else:
                plan = run.plan(self._graph, self._upstream - {node.table}, node.reads)
            with run.performed(plan) as work:
                session = work.session

                def explain() -> str:
                    with self._located(work):
                        if window_use(code.text.text):
                            _set_cursor_to_all_rows(work, node)
                        sql = f"EXPLAIN ANALYZE {session.open(code.compiled)}"
                        return str(session.execute(sql)[0][1])

                return self._mask(session.interruptibly(explain))

    @cached_property
    def _mask(self) -> Mask:
        """Made last, as only compiling and rendering tell which variables go into the SQL."""
        return masker(self._project)

    def _run(self) -> AbstractContextManager[PreviewRun]:
        return preview_run(self._workspace, self._project, self._request, self._start)

    def _first_build(self, run: PreviewRun, with_inputs: bool = False) -> Plan:
        node = self._node
        anew = [node.table] if node.update or node.writing.accumulates else []
        wanted = [node.table, *(node.reads if with_inputs else ())]
        return run.plan(self._graph, self._upstream, wanted, anew=anew)

    def _without_model(self, plan: Plan) -> Plan:
        return replace(plan, steps={t: s for t, s in plan.steps.items() if t != self._node.table})

    def _query(self, session: Session) -> Rows:
        query, node = self._sql_code().compiled, self._node
        sql = session.open(query)
        rows = session.materialize(sql) if query.dynamic else session.describe(sql)
        return shape(node.name, rows.columns, node.contract).of(rows.sql)

    def _rendered(self, run: PreviewRun, code: SqlCode, plans: list[str] | None) -> str:
        def explain(live: LiveRun, sql: str) -> None:
            if plans is not None:
                plans.append(live.database.execute(f"EXPLAIN ANALYZE {sql}")[1][0][1])

        node = self._node
        text = run.rendered(self._graph, self._upstream - {node.table}, node.name, code, explain)
        if text is None:
            raise self._has_no_sql()
        return text

    def _sql_code(self) -> SqlCode:
        if not isinstance(self._node.code, SqlCode):
            raise self._has_no_sql()
        return self._node.code

    def _has_no_sql(self) -> ProjectError:
        name = self._node.name
        return ProjectError(f"{name} is not written in SQL. For its rows: headrace show {name}")

    @contextmanager
    def _located(self, work: Execution) -> Iterator[None]:
        """Raise an error at its line of the model's SQL."""
        node, tables = self._node, work.outputs.tables
        try:
            yield
        except QueryError as error:
            [problem] = error.at(node.place)
            if isinstance(node.code, SqlCode):
                inputs = {label(t): tables[t].columns for t in node.reads if t in tables}
                problem = error.problem(node.code.text, node.code.compiled.sql, inputs)
            raise DataError(replace(problem, message=self._mask(problem.message))) from None


@contextmanager
def model_preview(
    workspace: Workspace, request: RunRequest, name: str, ref: RefLike
) -> Iterator[ModelPreview]:
    config = workspace.config(request, needs_project=True)
    with workspace.lake(config) as lake:
        if not lake and ref not in (None, MAIN):
            raise workspace.no_lake(config)
        start = workspace.opened(config, lake).snapshot(ref) if lake else None
        project = load_project(identified(config, lake), request.parameters)
        yield ModelPreview(workspace, request, project, start, name)


def _is_named(node: Node, name: str) -> bool:
    spellings = (node.name, node.id, node.name.rpartition(".")[2], label(node.table))
    return not node.routine and (fold(name) in map(fold, spellings) or name == node.place.path)


def _find(project: Project, graph: Graph, name: str) -> Node:
    named = [node for node in graph.nodes.values() if _is_named(node, name)]
    match [node for node in named if node.kind != "source"] or named:
        case [node]:
            return node
        case [_, *_] as several:
            raise ProjectError(f'"{name}" could be {listed(n.name for n in several)}. Write which.')
    if fold(name) in project.disabled:
        raise ProjectError(f'The model "{name}" is disabled.')
    in_its_file = [each for each in graph.problems if each.place and each.place.path == name]
    if in_its_file or fold(name) in project.unreadable:
        raise ProjectError(*in_its_file or graph.problems)
    names = (node.name for node in graph.nodes.values() if not node.routine)
    hint = did_you_mean(name, names, f'For a table of the lake: headrace query "FROM {name}"')
    raise ProjectError(f'The project has no model, seed or source "{name}".{hint}')


def _is_its_query(node: Node) -> bool:
    """Whether a first build stores just the rows of its query."""
    if not isinstance(node.code, SqlCode) or window_use(node.code.text.text):
        return False
    if not isinstance(update := node.update, Incremental):
        return update is None
    cursor = update.cursor
    return not (update.unique_key or (cursor and (cursor.start or cursor.end or cursor.rolling)))


def _set_cursor_to_all_rows(work: Execution, node: Node) -> None:
    """Give `__cursor_start()` and `__cursor_end()` the span of the model's rows."""
    session, cursor = work.session, cursor_of(node.update)
    assert cursor
    kind, step = (
        ("BIGINT", "1") if cursor.type == "integer" else ("TIMESTAMP", "to_microseconds(1)")
    )
    value, rows = f"{quote(cursor.column)}::{kind}", session.mount(node.table)
    [span] = session.execute(
        f"SELECT min({value})::TEXT, (max({value}) + {step})::TEXT FROM {rows}"
    )
    session.set_cursor(*(f"{literal(each) if each else 'NULL'}::{kind}" for each in span))
