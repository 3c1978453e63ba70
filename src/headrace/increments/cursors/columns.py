"""An input's columns over time. Its earlier rows still count, so none of their values may go."""

from msgspec.structs import replace

from headrace.core.names import quote
from headrace.engine.conversion.widening import widened
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.pipeline.schema import Columns, by_name


def renamed(old: Columns, new: Columns) -> Columns:
    """Old columns by today's names: one that gave way to a new one of its type was renamed."""
    was, now = by_name(old), by_name(new)
    gone = [column for key, column in was.items() if key not in now]
    added = [column for key, column in now.items() if key not in was]
    if [column.type for column in gone] != [column.type for column in added]:
        return old
    renames = {one.name: other.name for one, other in zip(gone, added, strict=True)}
    return tuple(replace(column, name=renames.get(column.name, column.name)) for column in old)


def united(session: Session, old: Columns, new: Rows) -> Columns:
    """Columns that hold the old rows and the new."""
    columns = by_name(new.columns)
    for key, was in by_name(renamed(old, new.columns)).items():
        now = columns.setdefault(key, was)
        if now.type != was.type:
            values = f"FROM {subquery(new.sql)} WHERE {quote(now.name)} IS NOT NULL LIMIT 1"
            kind = (widened(was.type, now.type) or now.type) if session.count(values) else was.type
            columns[key] = replace(now, type=kind)
    return tuple(columns.values())
