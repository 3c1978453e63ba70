"""Showing that an audit still holds, from what has changed since it last passed.

Only a pass is ever concluded here. In any other case the audit runs whole, for its report.
"""

from msgspec.structs import replace

from headrace.core.names import quote
from headrace.engine.errors import QueryError
from headrace.engine.rows import selected
from headrace.engine.session import Session
from headrace.increments.inputs import Changes
from headrace.increments.keys import keys_of
from headrace.increments.state import Passed
from headrace.increments.update import Build, Thresholds, update
from headrace.lake.format.objects import TableVersion
from headrace.lake.manifests import files_beyond
from headrace.pipeline.checks import Audit
from headrace.pipeline.code import Query
from headrace.pipeline.schema import names_and_types
from headrace.sql.expansion import Definitions
from headrace.sql.reasons import RunWhole
from headrace.write.keys import named_columns
from headrace.write.schemas import new_schema

#: Finding a change reads all columns of some files, where an audit reads few columns of all.
THRESHOLDS = Thresholds(always_compared=0, most_share=0.2)


def still_holds(
    session: Session,
    audit: Audit,
    query: Query,
    passed: Passed,
    definitions: Definitions,
    known: Changes,
) -> bool:
    """`query` finds the audit's offending rows. False proves nothing."""
    try:
        if audit.name == "unique" and not audit.code and audit.table in passed.after:
            return _is_still_unique(session, audit, passed, known)
        if audit.name == "relationships" and audit.column:  # Spares reading the other columns.
            query = replace(query, selects=(*query.selects, quote(audit.column)))
        return _finds_no_more(session, query, passed, definitions, known)
    except (RunWhole, QueryError):
        return False


def _finds_no_more(
    session: Session, query: Query, passed: Passed, definitions: Definitions, known: Changes
) -> bool:
    """An audit that passed is a model whose table is empty. It holds if an update leaves it so."""
    sql = session.open(query)
    for select in query.selects:
        sql = selected(select, sql)
    empty = TableVersion(new_schema(session.describe(sql).columns))
    build = Build("An audit", query, definitions, empty, passed.before, passed.after)
    return not update(session, build, known, THRESHOLDS).table.rows


def _is_still_unique(session: Session, audit: Audit, passed: Passed, known: Changes) -> bool:
    """Only a value that occurs more often than it did can have come to repeat."""
    assert audit.table and audit.column
    old, new = passed.before.get(audit.table), passed.after[audit.table]
    assert isinstance(new, TableVersion)
    if not isinstance(old, TableVersion) or (
        names_and_types(old.columns) != names_and_types(new.columns)
    ):
        return False
    [column] = named_columns(str(audit.table), new.columns, [audit.column], audit.name)
    name = quote(column.name)
    if change := known.get((old.content, new.content)):
        count = change.added.count
        gained = f"SELECT {name} FROM ({change.added.sql})"
        if change.removed.count:
            gained += f" EXCEPT ALL SELECT {name} FROM ({change.removed.sql})"
    else:
        files = files_beyond(session.lake.store, new.manifests, old.manifests)
        count, gained = sum(file.rows for file in files), session.scan_files(new.schema, files)
    if count > THRESHOLDS.most_share * (new.rows or 1):
        return False
    keys = keys_of(session, (column,), f"FROM ({gained}) WHERE {name} IS NOT NULL")
    if not keys.count:
        return True
    return session.count(keys.among(f"SELECT {name} FROM ({session.scan(new).sql})")) == keys.count
