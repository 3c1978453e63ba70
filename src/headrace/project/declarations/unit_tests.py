"""The headers of unit tests and scenarios."""

import re
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Literal

from msgspec.structs import replace

from headrace.core.errors import ProjectError, did_you_mean
from headrace.core.names import literal
from headrace.core.sql_text import SqlText, closing, masked
from headrace.pipeline.checks import Test, TestMode
from headrace.pipeline.code import SqlCode
from headrace.pipeline.request import Bounds
from headrace.project.read_context import ReadContext
from headrace.project.settings.defaults import read_sql_analysis
from headrace.project.settings.limits import read_time_limit
from headrace.project.settings.variables import spelling
from headrace.project.syntax.documents import read_text
from headrace.project.syntax.headers import split_blocks
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Reader

_PARAMETER = re.compile(r"""@param\s*\(\s*("+|'+)\s*\)""")
_PYTHON_CALL = re.compile(r"@py\.\w+\(")
_Kind = Literal["string", "integer", "boolean", "float", "decimal"]
_TYPES = {"string": "VARCHAR", "integer": "BIGINT", "boolean": "BOOLEAN", "float": "DOUBLE"}
#: Each parameter's value and declared type.
_Values = dict[str, tuple[object, str | None]]


def read_tests(reading: ReadContext, path: str) -> list[Test]:
    """One for each block of the file, or for each case of a block."""
    is_scenario = path.startswith("tests/scenarios/")
    keyword = "SCENARIO" if is_scenario else "TEST"
    blocks = split_blocks(read_text(reading.config.root, path), path, keyword)
    tests, limits = [], reading.config.limits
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
            timeout=read_time_limit(
                header, "timeout", limits.scenario if is_scenario else limits.test
            ),
        )
        for case, values in _read_cases(header):
            title = f"{name}[{case}]" if case else name
            tests.append(replace(test, name=title, code=SqlCode(_with_values(sql, values))))
        read_sql_analysis(header)  # A test's SQL is always bound only when it runs.
        header.finish()
    return tests


def _read_tolerance(header: Reader) -> str | None:
    text = spelling(header.raw("tolerance"))
    if text is None or re.fullmatch(r"\d*\.?\d+([eE][-+]?\d{1,3})?", text):
        return text and str(Decimal(text))
    header.fail("tolerance", f'"tolerance" must be a number, such as 0.001, not {text!r}.')
    return None


def _read_cases(header: Reader) -> list[tuple[str | None, _Values]]:
    """Each case's name, and its parameters."""
    declared = header.section("parameters")
    kinds = {name: _read_kind(declared, name) for name in declared.options}
    cases: list[tuple[str | None, _Values]] = []
    for name, case in header.sections("cases", "Case"):
        for missing in kinds.keys() - case.options.keys():
            case.fail(missing, f'Case "{name}" gives no value for "{missing}".')
        cases.append((name, {key: (case.raw(key), kind) for key, kind in kinds.items()}))
        case.finish()
    if kinds and not cases:
        header.fail("parameters", 'A test with "parameters" needs "cases".')
    return cases or [(None, {})]


def _read_kind(parameters: Reader, name: str) -> str | None:
    """From `name string`, or from `name (type string, nullable true)`."""
    if isinstance(parameters.raw(name), dict):
        section = parameters.section(name)
        kind: str | None = section.take("type", _Kind, required=True)
        section.take("nullable", bool)
        section.finish()
    else:
        kind = parameters.take(name, _Kind)
    return kind


def _as_sql(value: object, kind: str | None) -> str:
    text = spelling(value)
    if kind == "string" and text is not None:
        return f"({literal(text)})"
    scale = min(len((text or "").partition(".")[2]), 38)
    sql_type = f"DECIMAL(38, {scale})" if kind == "decimal" else _TYPES[kind or "string"]
    return f"CAST({'NULL' if text is None else literal(text)} AS {sql_type})"


def _with_values(sql: SqlText, values: _Values) -> SqlText:
    edits, code = [], masked(sql.text)
    calls = [range(m.end(), closing(code, m.end() - 1) or 0) for m in _PYTHON_CALL.finditer(code)]
    for match in _PARAMETER.finditer(code):
        name = sql.text[match.start(1) + 1 : match.end(1) - 1]
        if name not in values:
            message = f'The test has no parameter "{name}".{did_you_mean(name, values)}'
            raise ProjectError(message, place=sql.place(match.start()))
        value, kind = values[name]
        is_python = any(match.start() in call for call in calls)
        edits.append((*match.span(), repr(value) if is_python else _as_sql(value, kind)))
    return sql.edited(edits)
