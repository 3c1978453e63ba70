"""The cells of CSV files, as text."""

import csv
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from headrace.core.errors import DataError, counted
from headrace.core.names import fold, literal, quote
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.ingest.files.user_file import UserFile, named
from headrace.ingest.readers.csv.layout import (
    MAX_ROW_BYTES,
    NOT_UTF8,
    Layout,
    decoding,
    dialect,
    find_layout,
    open_text,
)
from headrace.ingest.scans import by_file, folder_columns, scan_of
from headrace.model.csv_options import CsvOptions

#: A column beside the users' own, with the name of each row's file.
FILE = f"file_{os.urandom(8).hex()}"
_TOO_LONG = re.compile("Maximum line size|unterminated quote|Parallel CSV Reader")


def read_cells(
    session: Session, files: Sequence[UserFile], options: CsvOptions, notify: Callable[[str], None]
) -> dict[str, tuple[list[UserFile], Rows]]:
    """For each delimiter, the files that have it and their rows, united by column name."""
    alike: dict[tuple[Layout, tuple[str, ...]], list[UserFile]] = {}
    for file in files:
        with _blaming(file, options):
            plain = file._replace(path=_as_utf8(session, file.path, options))
            layout = find_layout(plain.path, options)
            if not layout.is_plain:
                plain = plain._replace(path=_tidied(session, plain.path, layout, options))
        for title in layout.titles:
            notify(f'{file.name}: Left out "{title[:60]}" above the header. See --skip.')
        alike.setdefault((layout._replace(titles=()), tuple(file.folders)), []).append(plain)
    found: dict[str, tuple[list[UserFile], list[str]]] = {}
    for (layout, _), group in alike.items():
        own, scans = found.setdefault(layout.delimiter, ([], []))
        own += group
        scans += _scans(session, group, layout, options, notify)
    return {
        delimiter: (own, session.describe(_united(session, scans)))
        for delimiter, (own, scans) in found.items()
    }


@contextmanager
def _blaming(file: UserFile, options: CsvOptions) -> Iterator[None]:
    try:
        with decoding(options):
            yield
    except (DataError, QueryError, OSError, csv.Error) as error:
        raise DataError(f"{file.name}: {_explained(str(error))}") from error


def _scans(
    session: Session,
    files: Sequence[UserFile],
    layout: Layout,
    options: CsvOptions,
    notify: Callable[[str], None],
) -> list[str]:
    """SELECTs of the files' cells: one for all of them, unless some file needs care."""
    if files[1:]:
        try:
            return [_cells(session, files, layout, options, notify)]
        except QueryError:
            halves = files[: len(files) // 2], files[len(files) // 2 :]
            return [
                sql for half in halves for sql in _scans(session, half, layout, options, notify)
            ]
    [file] = files
    with _blaming(file, options):
        while True:
            try:
                return [_cells(session, [file], layout, options, notify)]
            except QueryError as error:
                is_uneven = re.search("invalid state|Found: 1 |unterminated", error.message)
                if layout.row_bytes < MAX_ROW_BYTES and _TOO_LONG.search(error.message):
                    layout = layout._replace(row_bytes=MAX_ROW_BYTES)
                elif is_uneven and file is files[0]:
                    file = file._replace(path=_tidied(session, file.path, layout, options))
                else:
                    raise


def _united(session: Session, scans: list[str]) -> str:
    """Through Parquet files, as a UNION of thousands would be too deep for DuckDB."""
    if not scans[1:]:
        return scans[0]
    paths = [session.scratch_path(".parquet") for _ in scans]
    for scan, path in zip(scans, paths, strict=True):
        session.execute(f"COPY {subquery(scan)} TO {literal(str(path))} (FORMAT parquet)")
    return f"FROM {scan_of('parquet', paths, 'union_by_name = true')}"


def _tidied(session: Session, file: Path, layout: Layout, options: CsvOptions) -> Path:
    """A copy with even line ends, plain lines above the data, and no lines of spaces alone.

    DuckDB takes those only in a mode that also drops cells without a word.
    """
    copy = session.scratch_path(".csv")
    with (
        open_text(file, "utf-8-sig") as source,
        copy.open("w", encoding="utf-8", newline="") as out,
    ):
        form = dialect(layout.delimiter, options)
        lines: list[str] = []

        def recorded() -> Iterator[str]:
            for line in source:
                lines.append(line)
                yield line

        above, rows = csv.reader(source, **form), csv.reader(recorded(), strict=True, **form)
        out.writelines("skipped\r\n" for _ in islice(above, layout.skip))
        read = 0
        try:
            for _ in rows:  # Each is copied as it is written, since its quotes tell "" from NULL.
                text = "".join(lines).removesuffix("\n").removesuffix("\r")
                is_blank = text.isspace() and layout.delimiter not in text
                out.write(f"{'' if is_blank else text}\r\n")
                lines.clear()
                read = rows.line_num
        except csv.Error as error:
            raise DataError(_unclosed(above.line_num + read + 1)) from error
    return copy


def _as_utf8(session: Session, path: Path, options: CsvOptions) -> Path:
    if not (encoding := options.encoding):
        return path
    copy = session.scratch_path(".csv")
    with (
        open_text(path, encoding, None if options.plain_line_ends else "") as source,
        copy.open("w", encoding="utf-8", newline="") as out,
    ):
        shutil.copyfileobj(source, out)
    return copy


def _cells(
    session: Session,
    files: Sequence[UserFile],
    layout: Layout,
    options: CsvOptions,
    notify: Callable[[str], None],
) -> str:
    """A SELECT of every cell as text, less the rows that hold nothing."""
    cells = [f"c{index}" for index in range(len(layout.names))]
    scan = scan_of(
        "csv",
        (file.path for file in files),
        f"auto_detect = false, header = false, skip = {layout.skip}",
        f"delim = {literal(layout.delimiter)}, quote = {literal(options.quote)}",
        f"escape = {literal(options.escape or options.quote)}",
        f"max_line_size = {layout.row_bytes}, buffer_size = {layout.row_bytes}",
        "allow_quoted_nulls = false",
        f"columns = {{{', '.join(f'{cell}: VARCHAR' for cell in map(quote, cells))}}}",
    )
    named_cells = [cell for cell, name in zip(cells, layout.names, strict=True) if name]
    is_filled = [f"coalesce({cell} NOT IN ({_texts('', *options.null)}), false)" for cell in cells]
    any_filled = " OR ".join(is_filled)
    # In a file of one column, an empty line is how a NULL is written.
    any_filled = f"({any_filled})" if cells[1:] else "true"
    has_bare = f"{any_filled} AND ({' OR '.join(f'{cell} IS NULL' for cell in named_cells)})"
    has_quoted = f"'' IN ({', '.join(named_cells)})"
    counts = ", ".join(f"count(*) FILTER ({each})" for each in is_filled)
    [(blank, quoting, with_bare, *filled)] = session.execute(
        f"SELECT count(*) FILTER (NOT {any_filled}), count(*) FILTER ({has_quoted}), "
        f"list(DISTINCT file_index) FILTER ({has_bare}), {counts} FROM {scan}"
    )
    # Whether "" is text in a row's file. Where all is quoted, it is the only way to write a NULL.
    keeps_empty, has_value = "false", any_filled
    if quoting and "" not in options.null:
        files_with_bare = ", ".join(map(str, with_bare or [-1]))
        keeps_empty = f"file_index IN ({files_with_bare})" if layout.quotes_freely else "true"
        has_value = f"({any_filled} OR coalesce({keeps_empty} AND {has_quoted}, false))"
        blank = blank and session.count(f"FROM {scan} WHERE NOT {has_value}")
    if blank:
        notify(f"{named(files)}: Left out {counted(blank, 'empty row')}.")
    if any(count and not name for count, name in zip(filled, layout.names, strict=True)):
        notify(f"{named(files)}: A column has no name in the header, and is named by its position.")
    padded = layout.padded if options.padded is None else options.padded
    kept = [
        (cell, name or f"column{index}")
        for index, (cell, name) in enumerate(zip(cells, layout.names, strict=True))
        if name or filled[index]
    ]
    own_nulls = {fold(name): texts for name, texts in options.null_in.items()}
    select = []
    for cell, name in kept:
        nulls = (*options.null, *own_nulls.get(fold(name), ()))
        value = f"ltrim({cell}, ' ')" if padded else cell
        value = f"if({value} IN ({_texts('', *nulls)}), NULL, {value})"
        if keeps_empty != "false" and "" not in nulls:
            value = f"if({cell} = '' AND {keeps_empty}, '', {value})"
        select.append(f"{value} AS {quote(name)}")
    select += folder_columns(files, (name for _, name in kept)).values()
    select += [f"{by_file([file.name for file in files])} AS {FILE}"]
    return f"SELECT {', '.join(select)} FROM {scan} WHERE {has_value}"


def _texts(*values: str) -> str:
    return ", ".join(map(literal, values))


def _explained(message: str) -> str:
    """DuckDB's advice on a bad row names options that `import` lacks, and some drop rows."""
    if "Parallel CSV Reader" in message:
        return f"It has a row of over {MAX_ROW_BYTES // 2**20} MB, or a quote that is not closed."
    if not (line := re.search(r"CSV Error on Line: (\d+)", message)):
        return message
    if "Maximum line size" in message:
        return f"Line {line[1]} is over {MAX_ROW_BYTES // 2**20} MB, or a quote is not closed."
    if "unicode" in message.lower():
        return NOT_UTF8
    if cells := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        relation = "more" if int(cells[2]) > int(cells[1]) else "fewer"
        return (
            f"Line {line[1]} has {relation} cells than the header's {cells[1]}. Quote values that "
            "hold the delimiter, or say where the table is with --delimiter and --skip."
        )
    if "quote" in message.partition("Possible")[0].lower():
        return _unclosed(int(line[1]))
    return message.partition(" Possible")[0]


def _unclosed(line: int) -> str:
    return f"Line {line} has a quote that is not closed. Write a quote in a value twice."
