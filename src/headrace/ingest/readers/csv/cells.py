"""Reading the cells of CSV files as text, with DuckDB, and deciding which are NULL."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from headrace.core.errors import DataError, counted
from headrace.core.names import fold, literal, quote
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.ingest.files.text import open_text
from headrace.ingest.files.user_file import UserFile, named
from headrace.ingest.reader import Proof, WrongGuess
from headrace.ingest.readers.csv.dialect import Dialect
from headrace.ingest.readers.csv.layout import Layout, find_layout
from headrace.ingest.readers.csv.normalizing import ScanSettings, normalized, unclosed_quote
from headrace.ingest.scans import by_file, folder_columns, scan_of
from headrace.pipeline.csv_options import CsvOptions
from headrace.pipeline.schema import Column

#: A column beside the users' own, with the name of each row's file.
FILE = f"file_{os.urandom(8).hex()}"


def read_cells(
    session: Session,
    files: Sequence[UserFile],
    options: CsvOptions,
    notify: Callable[[str], None],
    proofs: list[Proof] | None,
) -> dict[str, tuple[list[UserFile], Rows]]:
    """For each delimiter, the files that have it and their rows, united by column name.

    With `proofs` they are a guess, and what the scan itself cannot prove is added there.
    """
    alike: dict[tuple[Layout, ScanSettings, tuple[str, ...]], list[UserFile]] = {}
    for file in files:
        try:
            path = as_utf8(session, file.path, options)
            layout = find_layout(path, options)
            dialect = Dialect(layout.delimiter, options)
            path, settings = normalized(session, path, layout, dialect, proofs)
        except (DataError, OSError) as error:
            raise DataError(f"{file.name}: {error}") from error
        for title in layout.titles:
            notify(f'{file.name}: Left out "{title[:60]}" above the header. See --skip.')
        key = layout._replace(titles=(), data_start=0), settings, tuple(file.folders)
        alike.setdefault(key, []).append(file._replace(path=path))
    found: dict[str, tuple[list[UserFile], list[Rows]]] = {}
    for (layout, settings, _), group in alike.items():
        own, scans = found.setdefault(layout.delimiter, ([], []))
        own += group
        cells = _Cells(group, layout, _scan(group, layout, settings, options), options)
        try:
            scans.append(cells.counted(session, notify) if proofs is None else cells.guessed())
        except QueryError as error:
            at_fault = [file for file in group if _is_about(error, file.path)]
            raise DataError(f"{named(at_fault or group)}: {_explained(error.message)}") from error
    return {delimiter: (own, _united(session, scans)) for delimiter, (own, scans) in found.items()}


def _united(session: Session, scans: list[Rows]) -> Rows:
    """All scans as one, by way of Parquet files: a UNION of thousands is too deep for DuckDB."""
    if not scans[1:]:
        return scans[0]
    paths = [session.scratch_path(".parquet") for _ in scans]
    for scan, path in zip(scans, paths, strict=True):
        session.execute(f"COPY {subquery(scan.sql)} TO {literal(str(path))} (FORMAT parquet)")
    return session.describe(f"FROM {scan_of('parquet', paths, 'union_by_name = true')}")


def as_utf8(session: Session, path: Path, options: CsvOptions) -> Path:
    if not (encoding := options.encoding):
        return path
    copy = session.scratch_path(".csv")
    with (
        open_text(path, encoding, None if options.plain_line_ends else "") as source,
        copy.open("w", encoding="utf-8", newline="") as out,
    ):
        shutil.copyfileobj(source, out)
    return copy


def _scan(
    files: Sequence[UserFile], layout: Layout, settings: ScanSettings, options: CsvOptions
) -> str:
    """DuckDB's reader, with nothing left for it to guess. The cells are named c0, c1 and so on."""
    return scan_of(
        "csv",
        (file.path for file in files),
        f"auto_detect = false, header = false, skip = {layout.skip}",
        f"delim = {literal(layout.delimiter)}, quote = {literal(options.quote)}",
        f"escape = {literal(options.escape or options.quote)}",
        f"max_line_size = {settings.row_bytes}, buffer_size = {settings.row_bytes}",
        f"parallel = {settings.parallel}, allow_quoted_nulls = false",
        f"columns = {{{', '.join(f'c{i}: VARCHAR' for i in range(len(layout.names)))}}}",
    )


class _Cells:
    """Makes a SELECT of every cell as text under its column's name, without the empty rows."""

    def __init__(
        self, files: Sequence[UserFile], layout: Layout, scan: str, options: CsvOptions
    ) -> None:
        self._files, self._layout, self._scan, self._options = files, layout, scan, options
        self._cells = cells = [f"c{index}" for index in range(len(layout.names))]
        self._named = [cell for cell, name in zip(cells, layout.names, strict=True) if name]
        nulls = _texts("", *options.null)
        self._is_filled = [f"coalesce({cell} NOT IN ({nulls}), false)" for cell in cells]
        # In a file of one column, an empty line is how a NULL is written.
        self._any_filled = f"({' OR '.join(self._is_filled)})" if cells[1:] else "true"
        self._has_quoted = f"'' IN ({', '.join(self._named)})"

    def guessed(self) -> Rows:
        """Without reading the files. The SELECT fails at a row that `counted` must know of."""
        layout, is_usual = self._layout, self._any_filled
        if not all(layout.names):
            raise WrongGuess
        if layout.quotes_freely and "" not in self._options.null:
            is_usual += f" AND ({self._has_quoted}) IS NOT TRUE"
        return self._rows(layout.names, "true", f"if({is_usual}, true, {WrongGuess.SQL})")

    def counted(self, session: Session, notify: Callable[[str], None]) -> Rows:
        layout, scan, files = self._layout, self._scan, named(self._files)
        any_filled, has_quoted = self._any_filled, self._has_quoted
        has_bare = f"{any_filled} AND ({' OR '.join(f'{cell} IS NULL' for cell in self._named)})"
        unnamed = [index for index, name in enumerate(layout.names) if not name]
        counts = "".join(f", count(*) FILTER ({self._is_filled[index]})" for index in unnamed)
        [(blank, quoting, with_bare, *filled)] = session.execute(
            f"SELECT count(*) FILTER (NOT {any_filled}), count(*) FILTER ({has_quoted}), "
            f"list(DISTINCT file_index) FILTER ({has_bare}){counts} FROM {scan}"
        )
        # Where all is quoted, "" is the only way to write a NULL.
        keeps_empty, has_value = "false", any_filled
        if quoting and "" not in self._options.null:
            files_with_bare = ", ".join(map(str, with_bare or [-1]))
            keeps_empty = f"file_index IN ({files_with_bare})" if layout.quotes_freely else "true"
            has_value = f"({any_filled} OR coalesce({keeps_empty} AND {has_quoted}, false))"
            blank = blank and session.count(f"FROM {scan} WHERE NOT {has_value}")
        if blank:
            notify(f"{files}: Left out {counted(blank, 'empty row')}.")
        if any(filled):
            notify(f"{files}: A column has no name in the header, and is named by its position.")
        given = {i: f"column{i}" for i, count in zip(unnamed, filled, strict=True) if count}
        names = [given.get(index, name) for index, name in enumerate(layout.names)]
        rows = self._rows(names, keeps_empty, has_value)
        return session.describe(rows.sql) if given else rows  # A given name may be taken.

    def _rows(self, names: Sequence[str], keeps_empty: str, has_value: str) -> Rows:
        """Cells with no name are left out. `keeps_empty` is whether "" is text in a row's file."""
        options, files = self._options, self._files
        padded = self._layout.padded if options.padded is None else options.padded
        own_nulls = {fold(name): texts for name, texts in options.null_in.items()}
        items = []
        for cell, name in zip(self._cells, names, strict=True):
            nulls = (*options.null, *own_nulls.get(fold(name), ()))
            value = f"ltrim({cell}, ' ')" if padded else cell
            value = f"if({value} IN ({_texts('', *nulls)}), NULL, {value})"
            if keeps_empty != "false" and "" not in nulls:
                value = f"if({cell} = '' AND {keeps_empty}, '', {value})"
            if keeps_empty == "true" and not (nulls or padded):
                value = cell
            if name:
                items.append((name, f"{value} AS {quote(name)}"))
        items += folder_columns(files, filter(None, names)).items()
        items.append((FILE, f"{by_file([file.name for file in files])} AS {FILE}"))
        sql = f"SELECT {', '.join(item for _, item in items)} FROM {self._scan} WHERE {has_value}"
        return Rows(sql, tuple(Column(name, "VARCHAR") for name, _ in items))


def _texts(*values: str) -> str:
    return ", ".join(map(literal, values))


def _is_about(error: QueryError, path: Path) -> bool:
    return " ".join(f"file = {path.absolute()} delimiter".split()) in error.message


def _explained(message: str) -> str:
    """DuckDB's error on a bad row, reworded. Its own advice names options that drop rows."""
    if not (line := re.search(r"CSV Error on Line: (\d+)", message)):
        return message
    if cells := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        relation = "more" if int(cells[2]) > int(cells[1]) else "fewer"
        return (
            f"Line {line[1]} has {relation} cells than the header's {cells[1]}. Quote values that "
            "hold the delimiter, or say where the table is with --delimiter and --skip."
        )
    if "quote" in message.partition("Possible")[0].lower():
        return unclosed_quote(int(line[1]))
    return message.partition(" Possible")[0]
