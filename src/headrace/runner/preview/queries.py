"""Giving a query the project: its macros, variables and references, and its unstored nodes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property

from msgspec.structs import replace

from headrace.core.errors import Place, ProjectError
from headrace.core.names import TableName, fold
from headrace.core.sql_text import SqlText
from headrace.pipeline.code import SqlCode
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.env_vars import filled
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.request import RunRequest
from headrace.project.loading import load_project
from headrace.project.project import Project
from headrace.query.project_syntax import has_jinja, possible_macros
from headrace.query.session import QuerySession
from headrace.workspace.project_identity import identified
from headrace.workspace.workspace import Workspace

_QUERY = Place("query")


class ProjectInQuery:
    """Stored models are read from the session's commit. The others are computed from that."""

    def __init__(
        self, workspace: Workspace, request: RunRequest, session: QuerySession, held: ExitStack
    ) -> None:
        """`held` keeps computed rows until the query is done."""
        self._workspace, self._request = workspace, request
        self._session, self._held = session, held

    @cached_property
    def _project(self) -> Project:
        config = identified(self._session.config, self._session.lake)
        return load_project(config, self._request.parameters)

    def is_readable(self) -> bool:
        """Whether the project's declarations can be read at all, whatever mistakes they hold."""
        try:
            return bool(self._project)
        except ProjectError:
            return False

    def has_macro(self, names: Iterable[str]) -> bool:
        """Whether one of these is a macro, even if its file has a mistake."""
        if not self.is_readable():
            return False
        macros = {each.partition(".")[2] for each in self._project.macros.names()}
        return any(name in macros or fold(name) in self._project.unreadable for name in names)

    def expanded(self, sql: str) -> str:
        """The query as plain SQL."""
        from headrace.compiler.ad_hoc import expanded_query

        project, text = self._project, SqlText(sql, _QUERY)
        if not (project.ad_hoc and has_jinja(sql)):
            others = {at: n for at, n in possible_macros(sql).items() if not self.has_macro([n])}
            return expanded_query(project, text, others)
        code = project.ad_hoc.query(text)
        if isinstance(code, DeferredCode):
            return filled(SqlText(self._rendered(Graph({}, ()), "The query", code), _QUERY))[0].text
        return filled(code.text)[0].text

    def provide(self, tables: list[TableName]) -> bool:
        """Let the session read those that are sources or ephemeral models. False if none is."""
        project = self._project
        if ad_hoc := project.ad_hoc:
            lacked = (table for table in tables if not self._session.has(table))
            inlined = (ad_hoc.inlined_model(table.name) for table in lacked)
            project = replace(project, nodes=(*project.nodes, *filter(None, inlined)))
        if not any(_is_unstored(node) and node.table in tables for node in project.nodes):
            return False
        from headrace.compiler.subset import compiled_with_errors, require_sound

        graph = compiled_with_errors(project, self._session.snapshot)
        nodes = list(_unstored_under(graph, tables))
        require_sound(project, graph, nodes)
        self._session.unstored |= {node.table: node for node in nodes}
        if computed := [node.table for node in nodes if not _is_query(node)]:
            self._compute(graph, computed)
        return True

    def _compute(self, graph: Graph, tables: list[TableName]) -> None:
        from headrace.runner.preview.run import preview_run

        opening = preview_run(self._workspace, self._project, self._request, self._session.snapshot)
        run = self._held.enter_context(opening)
        work = self._held.enter_context(run.performed(run.plan(graph, set(), tables)))
        self._session.lake = work.session.lake
        self._session.unstored |= {table: work.outputs.tables[table] for table in tables}

    def _rendered(self, graph: Graph, name: str, code: DeferredCode) -> str:
        from headrace.runner.preview.run import preview_run

        # A query changes nothing, so the hooks that begin a build do not run for it.
        project = replace(self._project, hooks=replace(self._project.hooks, start=()))
        with preview_run(self._workspace, project, self._request, self._session.snapshot) as run:
            if (sql := run.rendered(graph, set(), name, code)) is None:
                raise ProjectError("The template gave no SQL.")
            return sql


def _is_unstored(node: Node) -> bool:
    return node.writing is Materialization.NONE and not node.routine


def _is_query(node: Node) -> bool:
    return isinstance(node.code, SqlCode) and not isinstance(node.code, DeferredCode)


def _unstored_under(graph: Graph, tables: list[TableName]) -> Iterator[Node]:
    seen, pending = set(), list(tables)
    while pending:
        node = graph.nodes.get(table := pending.pop())
        if node and _is_unstored(node) and table not in seen:
            seen.add(table)
            pending += node.reads
            yield node
