"""A DuckDB connection for the user's own program, with every table of one commit."""

import weakref
from contextlib import ExitStack
from typing import TYPE_CHECKING

from headrace.core.errors import HeadraceError
from headrace.engine.mounting.information_schema import list_tables
from headrace.pipeline.code import Query
from headrace.pipeline.lake_info import NamespaceLike, RefLike
from headrace.query.session import open_session
from headrace.workers.pool import WorkerPool
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    import duckdb


def connect(
    workspace: Workspace, ref: RefLike, namespace: NamespaceLike
) -> "duckdb.DuckDBPyConnection":
    """The tables are views of their files, so the connection keeps no hold on the catalog."""
    with open_session(workspace, ref, namespace) as queries, ExitStack() as on_failure:
        if not (snapshot := queries.snapshot):
            raise workspace.no_lake(queries.config)
        pool = on_failure.enter_context(WorkerPool(queries.config.timezone))
        session = on_failure.enter_context(queries.connect(pool))
        session.keep_from_pool()
        entries = snapshot.entries()
        for entry in entries:
            try:
                session.mount(entry.name)
            except HeadraceError as error:  # One broken view does not hide the others.
                workspace.notify(f"{entry.name} cannot be read: {error}")
        tables = snapshot.versions(entry for entry in entries if not entry.name.is_function)
        list_tables(session, snapshot.namespaces.values(), tables)
        session.open(Query("", queries.namespace))
        session.execute("RESET GLOBAL errors_as_json; RESET GLOBAL python_enable_replacements")
        with session.cursor() as connection:
            on_failure.pop_all()
    weakref.finalize(connection, pool.__exit__)
    return connection
