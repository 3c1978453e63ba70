"""What only `headrace serve` asks for. These are not methods of `Client`."""

from itertools import islice
from typing import TYPE_CHECKING

from headrace.client.base import ClientBase
from headrace.query.limits import QueryLimits
from headrace.query.table_history import TableRevision, revisions

if TYPE_CHECKING:
    from headrace.query.profiles import TableProfile
    from headrace.query.typed_query import TypedQuery


def typed_query(client: ClientBase, ref: str, sql: str, seconds: float) -> "TypedQuery":
    from headrace.query.typed_query import TypedQuery

    return TypedQuery(client._workspace, ref, sql, QueryLimits(seconds))


def column_names(client: ClientBase, ref: str) -> tuple[str, dict[str, list[tuple[str, str]]]]:
    """The namespace of bare names, and each table's columns with their types."""
    with client._workspace.reading() as opened:
        snapshot = opened.snapshot(ref)
        versions = snapshot.versions(e for e in snapshot.entries() if not e.name.is_function)
    tables = {str(name): [(c.name, c.type) for c in v.columns] for name, v in versions.items()}
    return opened.namespace, tables


def table_profile(client: ClientBase, table: str, ref: str, seconds: float) -> "TableProfile":
    from headrace.query.profiles import profile
    from headrace.query.session import open_session

    with client._workspace.reading() as opened:
        name, _ = opened.find_table(table, ref)
    with open_session(client._workspace, ref) as session:
        return session.read(f"FROM {name.sql}", profile, None, seconds)


def table_history(
    client: ClientBase, table: str, ref: str, node: str | None, limit: int
) -> list[TableRevision]:
    with client._workspace.reading() as opened:
        tip = opened.snapshot(ref)
        name, _ = opened.find_table(table, ref, tip)
        return list(islice(revisions(tip, name, node), limit))


def cap_memory() -> None:
    """Have a query fail before this process takes all of the machine's memory."""
    from headrace.query.memory_cap import cap_process_memory

    cap_process_memory()


def cancel_queries() -> bool:
    """Interrupt all of this process's work in DuckDB. False if there is none left."""
    from headrace.engine.connection import cancel_all

    return cancel_all()
