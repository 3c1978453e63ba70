"""Files into a table."""

import glob
from collections.abc import Callable, Mapping, Sequence

from headrace.engine.connection import Rows, selected
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.graph.errors import DataError
from headrace.graph.names import TableName, fold, literal, quote
from headrace.graph.schema import by_name
from headrace.lake.objects import TableVersion
from headrace.tables import writes
from headrace.tables.imports.delimited import read_csv
from headrace.tables.imports.finding import UserFile
from headrace.tables.imports.inference import typed
from headrace.tables.imports.options import CsvOptions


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
            key = (_parquet_rows(session, [file]).columns, tuple(file.folders))
            alike.setdefault(key, []).append(file)
    subject = name if table else next(iter(alike.values()), texts)[0].path
    for group in filter(None, [*alike.values(), texts]):
        known = {fold(column.name): column.type for column in table.columns} if table else {}
        if group is texts:
            rows = read_csv(session, group, known, options, notify)
        else:
            rows = _with_folders(session, group, known)
        try:
            table = writes.append(
                session, table, rows, subject, table.partitioning if table else ()
            )
        except (DataError, QueryError) as error:
            raise DataError(f"{group[0].path}: {error}") from error
    assert table
    return table


def _parquet_rows(session: Session, files: Sequence[UserFile], hive: bool = False) -> Rows:
    paths = ", ".join(literal(glob.escape(str(file.path.absolute()))) for file in files)
    options = f"hive_partitioning = {hive}" + (", hive_types_autocast = false" if hive else "")
    try:
        return session.describe(f"FROM read_parquet([{paths}], {options})")
    except QueryError as error:
        raise DataError(f"{files[0].path}: It cannot be read as Parquet. {error}") from error


def _with_folders(session: Session, files: Sequence[UserFile], known: Mapping[str, str]) -> Rows:
    """Parquet files of one schema, with the columns that only their folders' names hold."""
    rows = _parquet_rows(session, files)
    own = tuple(column.name for column in rows.columns)
    extra = [name for name in files[0].folders if fold(name) not in by_name(rows.columns)]
    if not extra:
        return rows
    select = ", ".join(map(quote, (*own, *extra)))
    rows = session.describe(selected(select, _parquet_rows(session, files, hive=True).sql))
    return typed(session, rows, known, CsvOptions(text=own), ",", lambda _: None)
