"""Making a CSV file fit for DuckDB's strict mode, before DuckDB sees it.

That mode fails on mixed line ends and on lines of spaces, miscounts odd lines above the header, and
can drop a row that is longer than it expects. Its lenient mode drops cells silently. So each
file is checked once, and one that is not regular is read from a rewritten copy.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from headrace.core.errors import DataError
from headrace.engine.session import Session
from headrace.ingest.files.text import MAX_ROW_BYTES, open_text
from headrace.ingest.reader import Proof
from headrace.ingest.readers.csv.dialect import Dialect
from headrace.ingest.readers.csv.layout import Layout

#: Each of DuckDB's threads holds a few buffers of the longest row that it must expect.
_USUAL_ROW_BYTES = 2**22
#: A row within two blocks is shorter than the above, even at four bytes a character.
_BLOCK_CHARACTERS = 2**18
_FIRST_BLOCKS = 16


class ScanSettings(NamedTuple):
    """What DuckDB needs to read a file. Files can share a scan only if they share these."""

    line_end: str
    #: The longest row to expect.
    row_bytes: int = _USUAL_ROW_BYTES
    #: False if a thread that starts within a value could mistake one of its lines for a row.
    parallel: bool = True


def normalized(
    session: Session, path: Path, layout: Layout, dialect: Dialect, proofs: list[Proof] | None
) -> tuple[Path, ScanSettings]:
    """The file itself if it is regular, and otherwise a copy with the same cells.

    With `proofs`, a large file is judged by its start, and the check of all of it is added there.
    """

    def line_end(most: int | None) -> str | None:
        with open_text(path, "utf-8-sig") as source:
            return _regular_line_end(islice(_blocks(session, source), most), layout, dialect)

    most = None if proofs is None else _FIRST_BLOCKS
    if not layout.has_odd_quotes and (found := line_end(most)):
        if proofs is not None and path.stat().st_size > _FIRST_BLOCKS * _BLOCK_CHARACTERS:
            proofs.append(lambda: line_end(None) == found)
        return path, ScanSettings(found)
    with open_text(path, "utf-8-sig") as source:
        copy = session.scratch_path(".csv")
        with copy.open("w", encoding="utf-8", newline="") as out:
            return copy, _rewrite(session, source, out, layout, dialect)


def _blocks(session: Session, source: IO[str]) -> Iterator[tuple[str, str]]:
    """Some text at a time, with as much again at most of the line in which that ends."""
    while block := source.read(_BLOCK_CHARACTERS):
        session.check_cancelled()
        yield block, source.readline(_BLOCK_CHARACTERS)


def _regular_line_end(
    blocks: Iterable[tuple[str, str]], layout: Layout, dialect: Dialect
) -> str | None:
    """The line end of all rows, if each is one line of usual length that is not only spaces."""
    line_end = None
    for start, last in blocks:
        block = start + last
        line_end = line_end or ("\r\n" if "\r\n" in block else "\r" if "\r" in block else "\n")
        others = block.replace(line_end, "") if line_end == "\r\n" else block
        spaces = rf"{line_end[-1]}[^\S\r\n{re.escape(layout.delimiter)}]+[\r\n]"
        if (
            len(last) == _BLOCK_CHARACTERS
            or any(end in others for end in "\r\n" if end != line_end)
            or (layout.names[1:] and re.search(spaces, f"{line_end}{block}\n"))
            or _has_unpaired_quote(block, dialect.quote)
        ):
            return None
    return line_end


def _has_unpaired_quote(lines: str, quote: str) -> bool:
    """Whether some line has an odd number of quotes, as one has where a value spans lines."""
    if quote not in lines:
        return False
    mark = quote.encode()
    others = bytes(set(range(256)) - set(mark + b"\r\n"))
    return mark in lines.encode().translate(None, others).replace(2 * mark, b"")


def _rewrite(
    session: Session, source: IO[str], out: IO[str], layout: Layout, dialect: Dialect
) -> ScanSettings:
    """Rows keep their quotes, which tell "" from NULL, and their numbers, for messages."""
    lines = _count_lines(source.read(layout.data_start))
    out.write("skipped\r\n" * layout.skip)
    # A line within a value that could be taken for the start of a row.
    comma, mark = re.escape(layout.delimiter), re.escape(dialect.quote)
    cells = rf"(?:[^{comma}\n\0]*+{comma}){{{len(layout.names) - 1}}}"
    false_start = re.compile(rf"\n(?:{mark}|{cells})")
    text, parallel = "", True
    longest = 0  # In bytes, of the rows that are longer than a block.
    while more := source.read(max(_BLOCK_CHARACTERS, len(text))):
        session.check_cancelled()
        text += more + source.readline(MAX_ROW_BYTES)
        rows, rest = dialect.rows(text)
        if max(map(len, rows), default=0) > _BLOCK_CHARACTERS:
            longest = max(longest, *(len(row.encode()) for row in rows))
        if parallel:  # One search for all rows, with NUL between them, is several times quicker.
            joined = "\0".join(rows).replace("\r", "\n")
            parallel = "\0" not in text and not false_start.search(joined)
        if layout.names[1:] and any(map(str.isspace, rows)):
            rows = ["" if row.isspace() and layout.delimiter not in row else row for row in rows]
        out.write("\r\n".join([*rows, ""]))
        lines, text = lines + _count_lines(text[: len(text) - len(rest)]), rest
        if longest > MAX_ROW_BYTES:
            raise DataError(f"It has a row of over {MAX_ROW_BYTES // 2**20} MB.")
        if len(text) > MAX_ROW_BYTES:
            raise DataError(
                f"Line {lines + 1} is over {MAX_ROW_BYTES // 2**20} MB, or a quote is not closed."
            )
    if text:
        raise DataError(unclosed_quote(lines + 1))
    row_bytes = MAX_ROW_BYTES if longest > _USUAL_ROW_BYTES // 2 else _USUAL_ROW_BYTES
    return ScanSettings("\r\n", row_bytes, parallel and not longest)


def _count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def unclosed_quote(line: int) -> str:
    return f"Line {line} has a quote that is not closed. Write a quote in a value twice."
