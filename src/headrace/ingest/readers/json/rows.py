"""Staged JSON values as rows, in the types that their table has for them."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from headrace.core.errors import DataError
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.rows import selected
from headrace.engine.session import Session
from headrace.engine.types import INTEGERS
from headrace.ingest.files.user_file import UserFile, named
from headrace.ingest.reader import FileRows, TypeMismatch
from headrace.ingest.readers.csv.column_types import typed
from headrace.ingest.readers.json.staging import Staged
from headrace.pipeline.csv_options import CsvOptions

#: Text is never read as one of these, since JSON has its own way to write them.
_OWN_TO_JSON = {*INTEGERS, "FLOAT", "DOUBLE", "BOOLEAN", "JSON", "LIST", "STRUCT", "MAP"}


def typed_rows(
    session: Session,
    staged: Staged,
    files: Sequence[UserFile],
    known: Mapping[str, str],
    options: CsvOptions,
) -> FileRows:
    columns, targets, scan = staged
    select = ", ".join(
        f"{'NULL' if target.arrow == pa.null() else f'c{i}'}::{target.sql} "
        f"AS {quote(columns.names[key])}"
        for i, (key, target) in enumerate(targets.items())
    )
    rows = session.describe(selected(select, scan))

    def file_with(name: str) -> str:
        return next(iter(columns.profiles[fold(name)].kinds.values()), files[0].name)

    # Text becomes dates and the like only where the table or a folder's name asks for it.
    kept = tuple(
        key
        for key, target in targets.items()
        if target.sql != "VARCHAR"
        or key in columns.as_text
        or (key in columns.in_files and types.parse(known.get(key, "JSON")).kind in _OWN_TO_JSON)
    )
    reading = CsvOptions(text=kept, decimal=options.decimal, date_order=options.date_order)
    try:
        return FileRows(typed(session, rows, known, reading, ",", lambda _: None), files, file_with)
    except TypeMismatch:
        raise
    except DataError as error:
        raise DataError(f"{named(files)}: {error}") from error
