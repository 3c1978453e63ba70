"""DuckDB's errors, cut down to what a user needs."""

import errno
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from headrace.core.errors import HeadraceError, LakeError, Problem, did_you_mean, listed
from headrace.core.sql_text import SqlText, masked
from headrace.pipeline.schema import Columns, no_such_column

_MISSING_COLUMN = re.compile(
    r'Referenced column "?(?P<bare>.+?)"? (?:not found in FROM|was not found)'
    r'|(?:Table|Values list) "(?P<alias>.+?)" does not have a column named "(?P<qualified>.+?)"'
)
_IN_PYTHON = re.compile(r"while executing the UDF: \w+: (.*?)(?:\n\nAt:|\Z)", re.DOTALL)
_UNWRITTEN = re.compile(r'Could not write file \\*"(.+?)\\*"')
_IN_STORAGE = re.compile(r"(?s).*?Traceback .*\n(?:Lake|NotFound)Error: (.*)")
_IN_EXTENSION = re.compile(
    r"(?:exists in|requires) the (?:extension )?(\w+) (?:extension|to be loaded)"
)
_MISSING_FILE = "No files found that match"


class QueryError(HeadraceError):
    """DuckDB refused or failed a statement."""

    def __init__(self, message: str, statement: str = "", offset: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self._statement = statement
        self._offset = offset

    @property
    def lacks_file(self) -> bool:
        return _MISSING_FILE in self.message

    @property
    def lacks_function(self) -> bool:
        return "Function with name" in self.message

    @property
    def has_no_columns(self) -> bool:
        return "SELECT list is empty" in self.message

    def problem(
        self, text: SqlText, ran: str | None = None, inputs: Mapping[str, Columns] | None = None
    ) -> Problem:
        """The error as a problem at its line of the user's SQL, `text`.

        `ran` is that SQL as it went into the statement, if it was edited. The columns of `inputs`
        give suggestions for a misspelled column.
        """
        ran = text.text if ran is None else ran
        start = self._statement.find(ran)
        offset = len(ran) - len(ran.lstrip())
        if self._offset is not None and 0 <= start <= self._offset <= start + len(ran):
            offset = min(self._offset - start, len(ran.rstrip()))
        elif self._offset is not None and start >= 0 and self.message.startswith("syntax error"):
            offset = len(ran.rstrip())
        elif named := re.search(r'"(\w+)"', self.message):
            mention = re.search(rf"\b{named[1]}\b", masked(ran))
            offset = mention.start() if mention else offset
        message = _about_column(self.message, inputs or {}) or self.message
        return Problem(message, replace(text, text=ran).place(offset))


def from_exception(error: Exception, statement: str) -> QueryError | LakeError:
    """Convert an exception of DuckDB's, or of the storage that it was reading."""
    text = str(error)
    try:
        report = json.loads(text[text.index('{"exception_type"') :])
    except ValueError:  # Errors of the Python binding are plain text.
        report = {"exception_message": text}
    if os.strerror(errno.ENOSPC) in text and (file := _UNWRITTEN.search(text)):
        message = f"The disk is full, so {file[1]} cannot be written. Free some space."
        return QueryError(message, statement, None)
    if in_storage := _IN_STORAGE.match(report["exception_message"]):
        return LakeError(in_storage[1])
    return from_report(report["exception_message"], report, statement)


def from_report(message: str, report: Mapping[str, Any], statement: str) -> QueryError:
    """Convert DuckDB's JSON error report, and reword the messages that would confuse."""
    offset = None
    if "position" in report:  # DuckDB counts bytes.
        offset = len(statement.encode()[: int(report["position"])].decode(errors="ignore"))
    message = re.split(r"\s*(?:Candidate functions:|LINE \d+:|Stack Trace:)", message)[0]
    if raised := _IN_PYTHON.search(message):
        return QueryError(raised[1].strip(), statement, offset)
    if _MISSING_FILE in message:
        message += ". Check the path, which counts from the project's folder."
    if needed := _IN_EXTENSION.search(message):
        listing = f'extensions = ["{needed[1]}"] under [duckdb] in the project file'
        message = f"{message[: needed.end()]}. To load it, set {listing}."
    message = message.replace("Macro ", "Function ").replace("Candidate macros:", "It is")
    message = re.sub(
        r"(?s) It is.*|\nIt is.*", lambda m: m[0].replace("HUGEINT", "an integer"), message
    )
    if call := re.match(r'Table Function with name "?(ref|source)\b', message):
        message = f'There is no {call[1]}(). Name the table itself, or write __{call[1]}("orders").'
    if clash := re.search(r"Conflicting column names for column (\S+)!", message):
        message = f"The argument {clash[1]} is named like a column. Rename the argument."
    return QueryError(" ".join(message.split()), statement, offset)


def _about_column(message: str, inputs: Mapping[str, Columns]) -> str | None:
    match = _MISSING_COLUMN.match(message)
    if not match:
        return None
    name = match["bare"] or match["qualified"]
    in_scope = re.findall(r'"(?:[^".]+\.)?([^"]+)"', message.partition("Candidate bindings")[2])
    if len(inputs) == 1:
        [(table, columns)] = inputs.items()
        known = {column.name for column in columns}
        if name not in known and set(in_scope) <= known:
            return no_such_column(table, name, columns)
    hint = did_you_mean(name, in_scope, f"Near names: {listed(in_scope)}." if in_scope else "")
    if match["alias"]:
        return f'{match["alias"]} has no column "{name}".{hint}'
    return f'No table in this FROM clause has a column "{name}".{hint}'
