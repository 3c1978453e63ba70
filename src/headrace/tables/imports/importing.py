"""Files into a table."""

import glob
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from headrace.engine.connection import Rows
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.graph.errors import DataError
from headrace.graph.names import TableName, fold, literal
from headrace.graph.schema import Columns
from headrace.lake.objects import TableVersion
from headrace.tables import writes
from headrace.tables.imports.delimited import read_csv
from headrace.tables.imports.options import CsvOptions

_PARQUET = (".parquet", ".pq")
_CSV = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")


def find_files(patterns: Sequence[str]) -> list[Path]:
    """The data files that paths, folders and globs name, each once."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        given = Path(pattern).expanduser()
        found = [given] if given.exists() else map(Path, glob.glob(str(given), recursive=True))
        matches = [file for path in sorted(found) for file in _files_in(path)]
        if not matches:
            raise DataError(f"{pattern}: No Parquet or CSV file is there. Check the path.")
        files |= {file.resolve(): file for file in matches}
    if not files:
        raise DataError("Name at least one file to import.")
    return list(files.values())


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        if not path.name.lower().endswith(_PARQUET + _CSV):
            raise DataError(f"{path}: Only .parquet, .csv and .tsv files can be imported.")
        yield path
        return
    for file in sorted(path.rglob("*")):
        hidden = any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        if file.is_file() and not hidden and file.name.lower().endswith(_PARQUET + _CSV):
            yield file


def import_files(
    session: Session,
    name: TableName,
    table: TableVersion | None,
    files: Sequence[Path],
    options: CsvOptions,
    notify: Callable[[str], None],
) -> TableVersion:
    """A table with the files' rows added, by column name. None is a new table."""
    groups: dict[Columns, list[Path]] = {}
    texts = [file for file in files if file.name.lower().endswith(_CSV)]
    if not texts and options != CsvOptions():
        raise DataError("Options for CSV files were given, but no file is one.")
    for file in files:
        if not file.name.lower().endswith(_CSV):
            groups.setdefault(_parquet_rows(session, [file]).columns, []).append(file)
    subject = str(name) if table else None

    def add(rows: Rows, first: Path) -> TableVersion:
        try:
            partitioning = table.partitioning if table else ()
            return writes.append(session, table, rows, subject or name, partitioning)
        except (DataError, QueryError) as error:
            raise DataError(f"{first}: {error}") from error

    for paths in groups.values():
        table = add(_parquet_rows(session, paths), paths[0])
        subject = subject or str(paths[0])
    if texts:
        known = {fold(column.name): column.type for column in table.columns} if table else {}
        table = add(read_csv(session, texts, known, options, notify), texts[0])
    assert table
    return table


def _parquet_rows(session: Session, paths: Sequence[Path]) -> Rows:
    listed = ", ".join(literal(glob.escape(str(path.absolute()))) for path in paths)
    try:
        return session.describe(f"FROM read_parquet([{listed}], hive_partitioning = false)")
    except QueryError as error:
        raise DataError(f"{paths[0]}: It cannot be read as Parquet. {error}") from error
