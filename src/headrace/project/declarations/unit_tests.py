"""The headers of unit tests and scenarios."""

import re
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Literal

from msgspec.structs import replace

from headrace.core.errors import ProjectError, did_you_mean
from headrace.core.names import literal
from headrace.core.sql_text import SqlText, masked
from headrace.pipeline.checks import Test, TestMode
from headrace.pipeline.code import SqlCode
from headrace.pipeline.updates import Bounds
from headrace.project.read_context import ReadContext
from headrace.project.settings.variables import spelling
from headrace.project.syntax.documents import read_text
from headrace.project.syntax.headers import split_blocks
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Reader

_PARAMETER = re.compile(r"""@param\s*\(\s*("+|'+)\s*\)""")
_TYPES = {"string": "VARCHAR", "integer": "BIGINT", "boolean": "BOOLEAN", "float": "DOUBLE"}


def read_tests(reading: ReadContext, path: str) -> list[Test]:
    """One for each block of the file, or for each case of a block."""
    is_scenario = path.startswith("tests/scenarios/")
    keyword = "SCENARIO" if is_scenario else "TEST"
    blocks = split_blocks(read_text(reading.config.root, path), path, keyword)
    tests = []
    for options, sql in blocks:
        header = reading.reader(options, f"{keyword} (...)")
        name = header.take("name", str, required=len(blocks) > 1) or PurePosixPath(path).stem
        header.take("description", str)
        test = Test(
            name,
            options.place,
            "scenario" if is_scenario else "sql_test",
            SqlCode(sql),
            mode=None if is_scenario else header.take("mode", TestMode),
            tolerance=_read_tolerance(header),
            all_columns=header.take("expected_columns", Literal["listed", "all"]) == "all",
            bounds=Bounds(*(spelling(header.raw(key)) for key in ("cursor_start", "cursor_end"))),
            tags=tuple(read_names(header, "tags")),
        )
        for case, values in _read_cases(header):
            title = f"{name}[{case}]" if case else name
            tests.append(replace(test, name=title, code=SqlCode(_with_values(sql, values))))
        header.take("sql_analysis", bool)  # A test's SQL is always bound only when it runs.
        header.finish(("timeout",))
    return tests


def _read_tolerance(header: Reader) -> str | None:
    text = spelling(header.raw("tolerance"))
    if text is None or re.fullmatch(r"\d*\.?\d+([eE][-+]?\d{1,3})?", text):
        return text and str(Decimal(text))
    header.fail("tolerance", f'"tolerance" must be a number, such as 0.001, not {text!r}.')
    return None


def _read_cases(header: Reader) -> list[tuple[str | None, dict[str, str]]]:
    """Each case's name, and its parameters' values as SQL."""
    declared = header.section("parameters")
    kinds = {
        name: declared.take(name, Literal["string", "integer", "boolean", "float", "decimal"])
        for name in declared.options
    }
    cases: list[tuple[str | None, dict[str, str]]] = []
    for name, case in header.sections("cases", "Case"):
        for missing in kinds.keys() - case.options.keys():
            case.fail(missing, f'Case "{name}" gives no value for "{missing}".')
        cases.append((name, {key: _as_sql(case.raw(key), kind) for key, kind in kinds.items()}))
        case.finish()
    if kinds and not cases:
        header.fail("parameters", 'A test with "parameters" needs "cases".')
    return cases or [(None, {})]


def _as_sql(value: object, kind: str | None) -> str:
    text = spelling(value)
    if kind == "string" and text is not None:
        return f"({literal(text)})"
    scale = min(len((text or "").partition(".")[2]), 38)
    sql_type = f"DECIMAL(38, {scale})" if kind == "decimal" else _TYPES[kind or "string"]
    return f"CAST({'NULL' if text is None else literal(text)} AS {sql_type})"


def _with_values(sql: SqlText, values: dict[str, str]) -> SqlText:
    edits = []
    for match in _PARAMETER.finditer(masked(sql.text)):
        name = sql.text[match.start(1) + 1 : match.end(1) - 1]
        if name not in values:
            message = f'The test has no parameter "{name}".{did_you_mean(name, values)}'
            raise ProjectError(message, place=sql.place(match.start()))
        edits.append((*match.span(), values[name]))
    return sql.edited(edits)
