"""Files into a table."""

from collections.abc import Callable, Sequence

from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.graph.csv import CsvOptions
from headrace.graph.errors import DataError
from headrace.graph.names import TableName, fold
from headrace.lake.objects import TableVersion
from headrace.tables import writes
from headrace.tables.imports.delimited import read_csv
from headrace.tables.imports.finding import UserFile
from headrace.tables.imports.parquet import kind_of, read_parquet


def import_files(
    session: Session,
    name: TableName,
    table: TableVersion | None,
    files: Sequence[UserFile],
    options: CsvOptions,
    notify: Callable[[str], None],
) -> TableVersion:
    """A table with the files' rows added, by column name. None is a new table."""
    texts = [file for file in files if file.is_csv]
    if not texts and options != CsvOptions():
        raise DataError("Options for CSV files were given, but no file is one.")
    alike: dict[object, list[UserFile]] = {}
    for file in files:
        if not file.is_csv:
            alike.setdefault(kind_of(file), []).append(file)
    subject = name if table else next(iter(alike.values()), texts)[0].path
    for group in filter(None, [*alike.values(), texts]):
        known = {fold(column.name): column.type for column in table.columns} if table else {}
        rows = read_csv(session, group, known, options, notify) if group is texts else None
        try:
            rows = rows or read_parquet(session, group, known)
            table = writes.append(
                session, table, rows, subject, table.partitioning if table else ()
            )
        except (DataError, QueryError) as error:
            raise DataError(f"{group[0].path}: {error}") from error
    assert table
    return table
