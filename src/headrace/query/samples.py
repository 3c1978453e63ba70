"""Sample rows for the web view: a model's, a source's, or those that fail an audit."""

from collections.abc import Callable

from msgspec.structs import replace

from headrace.checks.audits import offenders
from headrace.core.errors import DataError, HeadraceError, NotFoundError
from headrace.core.names import TableName
from headrace.core.results import Preview
from headrace.engine.previews import preview
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.virtual_names import ForeignView
from headrace.pipeline.checks import Audit
from headrace.pipeline.code import SqlCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.lake_info import RefLike
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.policies import Materialization
from headrace.workers.pool import WorkerPool
from headrace.workers.udfs import UdfCaller
from headrace.workspace.workspace import Workspace
from headrace.write.contracts import shape
from headrace.write.schemas import new_schema


def sample(
    workspace: Workspace,
    graph: Graph,
    mask: Callable[[str], str],
    key: str,
    limit: int,
    ref: RefLike,
    timeout: float | None,
) -> Preview:
    """The first rows of the node or audit with the id `key`. `mask` hides secrets in them."""
    config = workspace.config()
    if not (subject := next((each for each in graph.readers if each.id == key), None)):
        raise NotFoundError(f'The project has no model, source or audit "{key}".')

    def relation(name: TableName) -> TableVersion | ForeignView:
        node = graph.nodes.get(name)
        if node and node.writing is Materialization.NONE:
            return as_view(session, node)
        if not (found := names and names.get(name)):
            raise NotFoundError(f"{label(name)} is not in the lake yet. Run `headrace build`.")
        return found

    def read() -> Preview:
        if isinstance(subject, Audit):
            return preview(session, session.describe(offenders(session, subject)), limit)
        if not isinstance(subject, Node) or subject.routine:
            raise DataError(f"{subject.name} has no rows to show.")
        return preview(session, session.describe(f"FROM {session.mount(subject.table)}"), limit)

    with workspace.lake(config) as lake, WorkerPool(config.timezone) as pool:
        names = workspace.opened(config, lake).names(ref) if lake else None
        python = UdfCaller(pool, config.root, lambda _: None)
        session = Session(lake, relation, config.root, config.timezone, python=python)
        session.configured(config.duckdb)
        try:
            with session, session.time_limit(timeout):
                found = session.interruptibly(read)
        except HeadraceError as error:  # It may quote SQL in which `@@ENV:` is filled in.
            kind = NotFoundError if isinstance(error, NotFoundError) else DataError
            raise kind(mask(str(error))) from None
    rows = (tuple(cell and mask(cell) for cell in row) for row in found.rows)
    return replace(found, rows=tuple(rows))


def as_view(session: Session, node: Node) -> TableVersion:
    """A source or an ephemeral SQL model, as if the lake held it as a view."""
    if not isinstance(node.code, SqlCode) or not (query := node.code.query):
        raise DataError(f"The rows of {node.name} are not stored, and only a build computes them.")
    view = TableVersion(new_schema(()), view=query)
    if not (select := shape(node.name, session.scan(view).columns, node.contract).select):
        return view
    return replace(view, view=replace(query, selects=(select,)))
