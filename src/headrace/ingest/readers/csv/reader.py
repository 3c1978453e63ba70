"""Reading CSV files, in three steps.

`layout` finds a file's delimiter and header, `cells` reads its cells as text, and `column_types`
gives each column its type.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from headrace.core.errors import DataError
from headrace.core.names import fold, quote
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.ingest.duplicates import OverlapCheck
from headrace.ingest.files.user_file import UserFile, named
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader, Proof, TypeMismatch, WrongGuess
from headrace.ingest.readers.csv.cells import FILE, read_cells
from headrace.ingest.readers.csv.column_types import typed
from headrace.ingest.readers.csv.mixed_files import agreed_types, check_conflicts
from headrace.pipeline.csv_options import CsvOptions
from headrace.pipeline.schema import Columns, by_name, no_such_column


class CsvReader(FormatReader):
    format, title, order = "csv", "CSV", 90
    suffixes, only_when_named = (".csv", ".tsv", ".txt"), (".txt",)
    options = CsvOptions.__struct_fields__
    can_guess = True

    def check_overlap(self, file: UserFile, check: OverlapCheck) -> None:
        check.by_prefix(file, has_header=True)

    def read(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        with meter.querying(files):
            rows = read_csv(self.session, files, known, self.request.csv, self.notify)
        yield rows

    def guess(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        with meter.querying(files):
            rows = read_csv(self.session, files, known, self.request.csv, self.notify, guesses=True)
        yield rows


READER = CsvReader


def read_csv(
    session: Session,
    files: Sequence[UserFile],
    known: Mapping[str, str],
    options: CsvOptions,
    notify: Callable[[str], None],
    with_point: Collection[str] = (),
    guesses: bool = False,
) -> FileRows:
    """The files' rows, united by column name and typed together. See `typed` for the options."""
    proofs: list[Proof] = []
    texts = read_cells(session, files, options, notify, proofs if guesses else None)
    if guesses and len(texts) > 1:
        raise WrongGuess

    def file_where(text: Rows, predicate: str) -> list[str]:
        found = session.execute(f"SELECT {FILE} FROM ({text.sql}) WHERE {predicate} LIMIT 1")
        return [name for (name,) in found]

    def read(delimiter: str, types: Mapping[str, str]) -> Rows:
        own, text = texts[delimiter]
        cells = Rows(text.sql, tuple(column for column in text.columns if column.name != FILE))
        try:
            return typed(session, cells, types, options, delimiter, notify, with_point, guesses)
        except TypeMismatch as mismatch:
            mismatch.file = next(iter(file_where(text, mismatch.where)), None)
            raise
        except DataError as error:
            raise DataError(f"{named(own)}: {error}") from error

    def file_with(column: str) -> str:
        having = (text for _, text in texts.values() if fold(column) in by_name(text.columns))
        names = (n for text in having for n in file_where(text, f"{quote(column)} IS NOT NULL"))
        return next(names, files[0].name)

    # The delimiter goes with a locale, so 1.234 may mean another number between semicolons.
    rows, *others = [read(delimiter, known) for delimiter in texts]
    if others:
        agreed = agreed_types(session, [rows, *others], known, notify)
        united = " UNION ALL BY NAME ".join(subquery(read(mark, agreed).sql) for mark in texts)
        rows = session.describe(united)
    if files[1:]:
        settled = {*known, *map(fold, options.text)}
        untyped = [
            c.name for c in rows.columns if c.type == "VARCHAR" and fold(c.name) not in settled
        ]
        check_conflicts(session, [text for _, text in texts.values()], untyped, notify)
    return FileRows(rows, files, file_with, proofs)


def check_text_columns(options: CsvOptions, files: Sequence[UserFile], columns: Columns) -> None:
    for name in options.text:
        if fold(name) not in by_name(columns):
            raise DataError(f"--text: {no_such_column(named(files), name, columns)}")
