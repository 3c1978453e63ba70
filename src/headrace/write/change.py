"""The one function through which every table changes: remove these rows, add those."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from headrace.core.names import quote
from headrace.engine.rows import subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import DataFile, TableVersion
from headrace.lake.manifests import with_files, without_files
from headrace.lake.storage.interface import Area
from headrace.write.data_files import FILE_COLUMN, write_files
from headrace.write.file_sizes import MAX_ROWS_MIXED_WITH_NEW
from headrace.write.unions import union_all

#: The alias by which a predicate can refer to the table whose rows it picks.
OLD = "__old"


class Removal(NamedTuple):
    """Rows to remove. Data files are immutable, so those that hold them are written again."""

    files: Sequence[DataFile] = ()
    row_count: int = 0
    #: A SELECT of the other rows of those files, if they have any.
    survivors: str | None = None


def change_rows(
    session: Session,
    table: TableVersion,
    subject: object,
    *,
    remove: Removal | None = None,
    add: str | None = None,
    rewrite: Sequence[DataFile] = (),
    batch: str | None = None,
    area: Area = "data",
) -> TableVersion:
    """The table's next version. It shares all files with this one but those that lose a row.

    Args:
        subject: What error messages call the table.
        add: A SELECT with exactly the table's columns.
        rewrite: More files whose rows move to new files: to join them, or to partition them anew.
        batch: Identifies added rows that were computed without reading the table, so that a merge
            of branches can combine two appends. Rewritten rows never carry it.
    """
    store, remove = session.lake.store, remove or Removal()
    if table.manifests:
        session.lake.check_history(table, subject)
    dropped = {file.path for file in remove.files}
    moved = [file for file in rewrite if file.path not in dropped]
    dropped |= {file.path for file in moved}

    kept = [session.scan_files(table.schema, moved)] if moved else []
    kept += [remove.survivors] if remove.survivors else []
    kept_rows = sum(file.rows for file in (*moved, *remove.files)) - remove.row_count
    added = [add] if add else []

    def write(selects: list[str]) -> list[DataFile]:
        return write_files(session, union_all(selects), table, subject, area) if selects else []

    if batch or kept_rows > MAX_ROWS_MIXED_WITH_NEW:
        files = write(kept) + [replace(file, batch=batch) for file in write(added)]
    else:
        files = write(kept + added)
    manifests = without_files(store, table.manifests, dropped) if dropped else table.manifests
    return replace(table, manifests=with_files(store, manifests, files))


def rows_where(session: Session, table: TableVersion, predicate: str, subject: object) -> Removal:
    """Find the table's rows for which a predicate is true."""
    if not (files := session.lake.files(table)):
        return Removal()
    session.lake.check_history(table, subject)
    scan = session.scan_files(table.schema, files, FILE_COLUMN, table.partitioning)
    matches = dict(
        session.execute(
            f"SELECT {quote(FILE_COLUMN)}, count(*) FROM ({scan}) {OLD} "
            f"WHERE {subquery(predicate)} GROUP BY 1"
        )
    )
    hit = [file for file in files if session.source(file) in matches]
    session.lake.integrity.check_fully(hit, subject)  # Damage could make a row seem to match.
    mixed = [file for file in hit if matches[session.source(file)] < file.rows]
    survivors = unless(session.scan_files(table.schema, mixed), predicate) if mixed else None
    return Removal(hit, sum(matches.values()), survivors)


def unless(sql: str, predicate: str) -> str:
    """The rows of a SELECT for which a predicate is false or NULL."""
    return f"FROM {subquery(sql)} {OLD} WHERE {subquery(predicate)} IS NOT TRUE"
