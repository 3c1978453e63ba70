"""A SQL file's options: `-- headrace:` comments, or a block such as `MODEL (...);`."""

import ast
import re
from pathlib import Path

from headrace.core.errors import Place, ProjectError
from headrace.core.sql_text import SqlText, masked, spans
from headrace.pipeline.fingerprint import digest
from headrace.project.syntax.blocks import Block
from headrace.project.syntax.documents import read_text
from headrace.project.syntax.options import Options

_DIRECTIVE = re.compile(r"--+\s*(?:headrace|bauplan)\s*:(.*)", re.IGNORECASE)
_NEAR_DIRECTIVE = re.compile(r"(?:--+|/\*+)\s*(?:headrace|bauplan)[\s:]+[\w-]+\s*=", re.IGNORECASE)
_HOW = "Write a header as `-- headrace: key=value`."
_PAIR = re.compile(
    r"""[\s,]*([\w-]+)\s*=\s*("[^"]*"(?=[\s,]*(?:$|[\w-]+\s*=))|'[^']*'(?=[\s,]*(?:$|[\w-]+\s*=))|.*)"""
)


def split_blocks(text: str, path: str, keyword: str) -> list[tuple[Options, SqlText]]:
    """Each block at the start of a line, with the SQL up to the next. No block is an empty one."""
    sql, opening = SqlText(text, Place(path)), re.compile(rf"^[ \t]*{keyword}\s*\(", re.I | re.M)
    blocks, (options, start) = [], _first_block(sql, keyword)
    while match := opening.search(masked(text[start:])):
        blocks.append((options, SqlText(text[start : start + match.start()], sql.place(start))))
        options, start = Block(sql, start + match.end(), keyword).read()
    return [*blocks, (options, SqlText(text[start:], sql.place(start)))]


def _first_block(sql: SqlText, keyword: str) -> tuple[Options, int]:
    opening = re.compile(rf"\s*{keyword}\s*\(", re.IGNORECASE)
    for span in spans(sql.text):
        if span.kind != "comment" and sql.text[span.start : span.end].strip():
            if match := opening.match(sql.text, span.start):
                return Block(sql, match.end(), keyword).read()
            break
    return Options(sql.start), 0


def split_header(text: str, path: str, keyword: str = "MODEL") -> tuple[Options, SqlText]:
    """A file's options, from both kinds of header, and the SQL that follows."""
    sql = SqlText(text, Place(path))
    options, start = _first_block(sql, keyword)
    if "headrace" in (lowered := text.lower()) or "bauplan" in lowered:
        for span in spans(text):
            if span.kind == "comment" and (line := _DIRECTIVE.match(text, span.start, span.end)):
                _read_directive(line[1].rstrip(), sql.place(span.start), options)
            elif _NEAR_DIRECTIVE.match(text, span.start, span.end):
                raise ProjectError(_HOW, place=sql.place(span.start))
    return options, SqlText(text[start:], sql.place(start))


def read_model_file(root: Path, path: str) -> tuple[Options, SqlText, str]:
    """A SQL model's options, its SQL, and a digest that is equal for equal options."""
    text = read_text(root, path)
    options, sql = split_header(text, path)
    return options, sql, digest(text[: len(text) - len(sql.text)], repr(options))


def _read_directive(line: str, place: Place, options: Options) -> None:
    remark = next((s.start for s in spans(line) if line.startswith("--", s.start)), len(line))
    line = line[:remark].rstrip()
    position = 0
    while line[position:].strip(" ,") or not position:
        pair = _PAIR.match(line, position)
        if not pair or not pair[2]:
            raise ProjectError(_HOW, place=place)
        key, value, position = pair[1].replace("-", "_").lower(), pair[2], pair.end()
        quoted = re.fullmatch(r"""\"[^"]*"|'[^']*'""", value)
        # A filter runs to the end of the line. Any other bare value ends where the next key starts.
        if (
            not quoted
            and key != "overwrite_filter"
            and (more := re.search(r"[\s,]+[\w-]+\s*=", value))
        ):
            value, position = value[: more.start()], pair.start(2) + more.start()
        options.put_once(key, value[1:-1] if quoted else _as_list(value), place)


def _as_list(value: str) -> object:
    """`["a", "b"]` as a list. Other text stays text."""
    try:
        items = ast.literal_eval(value) if value[0] in "[(" or "," in value else None
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        items = None
    return list(items) if isinstance(items, list | tuple) else value
