"""Running a format's own statements on just those rows of a table that they can reach."""

from msgspec.structs import replace

from headrace.core.names import fold, quote
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Columns, by_name
from headrace.pipeline.scripted import Scripted
from headrace.write import writes
from headrace.write.change import Removal, change_rows, rows_where
from headrace.write.joining import join_older_files
from headrace.write.schemas import needs_rewrite, with_columns


def run_script(
    session: Session, table: TableVersion | None, new: Rows, script: Scripted, subject: object
) -> TableVersion:
    """The table's next version, which is this one if the statements change nothing."""
    if not table:
        return writes.create(session, session.describe(script.first(new)), subject)
    work, new = session.work_name(), session.materialize(new.sql)
    change = script.change(session.scan(table), new, work, session.materialize)
    if change.columns != table.columns:
        table = _altered(session, table, change.columns, subject)
    removal = rows_where(session, table, change.reach, subject) if change.reach else Removal()
    files = session.scan_files(table.schema, list(removal.files))
    before = session.materialize(f"FROM ({files}) WHERE {change.reach or 'false'}").sql
    session.execute(f"CREATE TABLE {work} AS {before}")
    for statement in change.statements:
        session.execute(statement)
    if session.count(f"FROM {work}") == removal.row_count:
        texts = "SELECT *, COLUMNS(*)::VARCHAR"  # 0.0 equals -0.0, but for its text.
        if not session.count(f"{texts} FROM {work} EXCEPT ALL {texts} FROM ({before})"):
            return table
    changed = change_rows(session, table, subject, remove=removal, add=f"FROM {work}")
    return join_older_files(session, table, changed, subject, is_batch=False)


def _altered(
    session: Session, table: TableVersion, columns: Columns, subject: object
) -> TableVersion:
    """The table with other columns, as ALTER TABLE would leave it: a new type may round."""
    schema, known = with_columns(table.schema, columns), by_name(table.columns)
    if not needs_rewrite(table.schema, schema):
        return replace(table, schema=schema)
    casts = ", ".join(
        f"{quote(c.name) if fold(c.name) in known else 'NULL'}::{c.type} AS {quote(c.name)}"
        for c in columns
    )
    rows = f"SELECT {casts} FROM ({session.scan(table).sql})"
    return change_rows(session, replace(table, schema=schema, manifests=()), subject, add=rows)
