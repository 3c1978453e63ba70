"""Rows that the lake does not hold, from the project's SQL: a source's, or an audit's offenders."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.client.overview import Overview
from headrace.client.queries import Queries
from headrace.client.values import RefLike
from headrace.core.errors import DataError, HeadraceError, NotFoundError
from headrace.core.names import TableName
from headrace.core.results import Preview
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.virtual_names import Foreign, Meanings
from headrace.model.checks import Audit
from headrace.model.code import SqlCode
from headrace.model.nodes import Node, Writing, label

if TYPE_CHECKING:
    from headrace.engine.session import Session


class Samples(Queries):
    def sample(
        self,
        overview: Overview,
        key: str,
        *,
        limit: int,
        ref: RefLike = None,
        client_timeout: float | None = None,
    ) -> Preview:
        """The first rows of the node, or those that fail the audit, with that id.

        Sources and unstored SQL models are computed from the ref's tables, and nothing is kept.
        """
        from headrace.checks.audits import offenders
        from headrace.engine.previews import preview
        from headrace.engine.session import Session
        from headrace.workers.pool import WorkerPool
        from headrace.workers.udfs import UdfCaller

        config, graph = self._config(), overview.graph
        if not (subject := next((each for each in graph.readers if each.id == key), None)):
            raise NotFoundError(f'The project has no model, source or audit "{key}".')

        def relation(name: TableName) -> TableVersion | Foreign:
            node = graph.nodes.get(name)
            if node and node.writing is Writing.NONE:
                return _as_view(session, node)
            if not (found := meanings and meanings.get(name)):
                raise NotFoundError(f"{label(name)} is not in the lake yet. Run `headrace build`.")
            return found

        def read() -> Preview:
            if isinstance(subject, Audit):
                return preview(session, session.describe(offenders(session, subject)), limit)
            if not isinstance(subject, Node) or subject.routine:
                raise DataError(f"{subject.name} has no rows to show.")
            return preview(session, session.describe(f"FROM {session.mount(subject.table)}"), limit)

        with self._lake(config) as lake, WorkerPool(config.timezone) as pool:
            visit = lake and self._visit(config, lake)
            meanings = Meanings(visit.snapshot(ref), visit.ref(ref)) if visit else None
            python = UdfCaller(pool, config.root, lambda _: None)
            session = Session(lake, relation, config.root, config.timezone, python=python)
            try:
                with session, session.time_limit(client_timeout):
                    found = session.interruptibly(read)
            except HeadraceError as error:  # It may quote SQL in which `@@ENV:` is filled in.
                kind = NotFoundError if isinstance(error, NotFoundError) else DataError
                raise kind(overview.mask(str(error))) from None
        rows = (tuple(cell and overview.mask(cell) for cell in row) for row in found.rows)
        return replace(found, rows=tuple(rows))


def _as_view(session: "Session", node: Node) -> TableVersion:
    from headrace.write.contracts import shape
    from headrace.write.schemas import new_schema

    if not isinstance(node.code, SqlCode) or not (query := node.code.query):
        raise DataError(f"The rows of {node.name} are not stored, and only a build computes them.")
    view = TableVersion(new_schema(()), view=query)
    if not (select := shape(node.name, session.scan(view).columns, node.contract).select):
        return view
    return replace(view, view=replace(query, selects=(select,)))
