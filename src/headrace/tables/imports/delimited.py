"""CSV files as rows."""

import csv
import glob
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from headrace.engine.connection import Rows, selected, subquery
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.graph.csv import CsvOptions
from headrace.graph.errors import DataError, counted
from headrace.graph.names import fold, literal, quote
from headrace.graph.schema import Column, by_name, no_such_column
from headrace.tables.imports.finding import UserFile
from headrace.tables.imports.inference import typed
from headrace.tables.imports.layout import MAX_ROW_BYTES, Layout, dialect, find_layout, open_text

_NOT_UTF8 = "It is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."


def read_csv(
    session: Session,
    files: Sequence[UserFile],
    known: Mapping[str, str],
    options: CsvOptions,
    notify: Callable[[str], None],
) -> Rows:
    """The files' rows, united by column name and typed together."""
    parts, delimiters = [], []
    for path, folders in files:
        try:
            file = _as_utf8(session, path, options)
            layout = find_layout(file, options)
            try:
                rows, remarks = _text_rows(session, file, layout, options)
            except QueryError as error:
                if not re.search("reached an invalid state|Found: 1 ", error.message):
                    raise
                file = _tidied(session, file, layout, options)
                rows, remarks = _text_rows(session, file, layout, options)
        except UnicodeError:
            is_named = options.encoding not in (None, "utf-8")
            cause = f"It is not {options.encoding}." if is_named else _NOT_UTF8
            raise DataError(f"{path}: {cause}") from None
        except (DataError, QueryError, OSError, EOFError, csv.Error) as error:
            raise DataError(f"{path}: {_explained(str(error))}") from error
        for remark in remarks:
            notify(f"{path}: {remark}")
        constants = (
            f"{'NULL' if value is None else literal(value)}::VARCHAR AS {quote(name)}"
            for name, value in folders.items()
            if fold(name) not in by_name(rows.columns)
        )
        parts.append(subquery(selected(", ".join(["*", *constants]), rows.sql)))
        delimiters.append(layout.delimiter)
    text, first = session.describe(" UNION ALL BY NAME ".join(parts)), files[0].path
    for name in options.text:
        if fold(name) not in by_name(text.columns):
            raise DataError(f"--text: {no_such_column(first, name, text.columns)}")
    try:
        return typed(session, text, known, options, delimiters[0], notify)
    except DataError as error:
        others = f" and {counted(len(files) - 1, 'other file')}" if files[1:] else ""
        raise DataError(f"{first}{others}: {error}") from error


def _tidied(session: Session, file: Path, layout: Layout, options: CsvOptions) -> Path:
    """A copy with even line ends, and no lines of spaces alone.

    DuckDB takes those only in a mode that also drops cells without a word.
    """
    copy = session.scratch_path(".csv")
    with (
        open_text(file, "utf-8-sig") as source,
        copy.open("w", encoding="utf-8", newline="") as out,
    ):
        rows = csv.reader(source, strict=True, **dialect(layout.delimiter, options))
        tidy = ([] if len(row) == 1 and row[0].isspace() else row for row in rows)
        csv.writer(out, **dialect(layout.delimiter, options)).writerows(tidy)
    return copy


def _as_utf8(session: Session, path: Path, options: CsvOptions) -> Path:
    if not (encoding := options.encoding):
        return path
    copy = session.scratch_path(".csv")
    try:
        with (
            open_text(path, encoding, None if options.plain_line_ends else "") as source,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            shutil.copyfileobj(source, out)
    except LookupError:
        raise DataError(f'"{encoding}" is not the name of an encoding.') from None
    return copy


def _text_rows(
    session: Session, file: Path, layout: Layout, options: CsvOptions
) -> tuple[Rows, list[str]]:
    """Every cell as text, and what was left out: a title, and rows that hold nothing."""
    cells = [f"c{index}" for index in range(len(layout.names))]
    scan = (
        f"read_csv({literal(glob.escape(str(file.absolute())))}, auto_detect = false, "
        f"header = false, skip = {layout.skip}, delim = {literal(layout.delimiter)}, "
        f"quote = {literal(options.quote)}, escape = {literal(options.escape or options.quote)}, "
        "hive_partitioning = false, "
        f"max_line_size = {MAX_ROW_BYTES}, buffer_size = {MAX_ROW_BYTES}, "
        f"nullstr = [{', '.join(map(literal, ('', *options.null)))}], "
        f"columns = {{{', '.join(f'{cell}: VARCHAR' for cell in map(quote, cells))}}})"
    )
    # In a file of one column, an empty line is how a NULL is written.
    has_value = " OR ".join(f"{cell} IS NOT NULL" for cell in cells) if cells[1:] else "true"
    counts = ", ".join(f"count({cell})" for cell in cells)
    [(blank, *filled)] = session.execute(
        f"SELECT count(*) FILTER (NOT ({has_value})), {counts} FROM {scan}"
    )
    remarks = [f'Left out "{title[:60]}" above the header. See --skip.' for title in layout.titles]
    remarks += [f"Left out {counted(blank, 'empty row')}."] if blank else []
    if any(count and not name for count, name in zip(filled, layout.names, strict=True)):
        remarks.append("A column has no name in the header, and is named by its position.")
    padded = layout.padded if options.padded is None else options.padded
    kept = [
        (f"ltrim({cell}, ' ')" if padded else cell, name or f"column{index}")
        for index, (cell, name) in enumerate(zip(cells, layout.names, strict=True))
        if name or filled[index]
    ]
    nulls = {fold(name): texts for name, texts in options.null_in.items()}
    select = ", ".join(
        f"if({value} IN ({', '.join(map(literal, ('', *nulls.get(fold(name), ()))))}), "
        f"NULL, {value}) "
        f"AS {quote(name)}"
        for value, name in kept
    )
    columns = tuple(Column(name, "VARCHAR") for _, name in kept)
    return Rows(f"SELECT {select} FROM {scan} WHERE {has_value}", columns), remarks


def _explained(message: str) -> str:
    """DuckDB's advice on a bad row names options that `import` lacks, and some drop rows."""
    if not (line := re.search(r"CSV Error on Line: (\d+)", message)):
        return message
    if "unicode" in message.lower():
        return _NOT_UTF8
    if cells := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        relation = "more" if int(cells[2]) > int(cells[1]) else "fewer"
        return (
            f"Line {line[1]} has {relation} cells than the header's {cells[1]}. Quote values that "
            "hold the delimiter, or say where the table is with --delimiter and --skip."
        )
    if "quote" in message.partition("Possible")[0].lower():
        return f"Line {line[1]} has a quote that is not closed. Write a quote in a value twice."
    return message.partition(" Possible")[0]
