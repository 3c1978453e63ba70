"""Running a format's own statements on just those rows of a table that they can reach."""

from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.scripted import Scripted
from headrace.write import writes
from headrace.write.change import Removal, change_rows, rows_where
from headrace.write.joining import join_older_files
from headrace.write.schemas import with_columns


def run_script(
    session: Session, table: TableVersion | None, new: Rows, script: Scripted, subject: object
) -> TableVersion:
    """The table's next version, which is this one if the statements change nothing."""
    if not table:
        return writes.create(session, session.describe(script.first(new)), subject)
    work, new = session.work_name(), session.materialize(new.sql)
    change = script.change(session.scan(table), new, work, session.materialize)
    if change.columns != table.columns:
        schema = with_columns(table.schema, change.columns)
        table = writes.with_schema(session, table, schema, subject)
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
