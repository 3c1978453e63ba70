"""Measurement audits: one number, held to thresholds.

Each threshold becomes an ordinary audit, whose query has rows only if the number crosses it.
"""

import math
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from headrace.core.errors import ProjectError
from headrace.core.names import literal, quote
from headrace.core.sql_text import SqlText, closing, masked
from headrace.pipeline.checks import MEASUREMENT_END, MinimumSamples
from headrace.pipeline.policies import Severity
from headrace.project.syntax.options import Reader

_OPENING = re.compile(r"[\s;]*(measure|evidence)\s*\(", re.IGNORECASE)
_FORM = "A measurement audit is `MEASURE (query);`, and may go on with `EVIDENCE (query);`."
_EVIDENCE_ROWS = 10


class Measurement(NamedTuple):
    """The columns of the one row that `MEASURE (...)` gives."""

    value: str
    sample_count: str | None


class AuditTemplate(NamedTuple):
    sql: SqlText
    measurement: Measurement | None = None


class _Threshold(NamedTuple):
    #: As people read it, and as the SQL that follows the value.
    words: str
    test: str


def read_measurement(header: Reader) -> Measurement | None:
    if header.take("evaluation", Literal["violations", "measurement"]) != "measurement":
        return None
    header.take("sample_unit", str)
    value = header.take("value", str, required=True) or "value"
    return Measurement(value, header.take("sample_count", str))


def threshold_queries(
    sql: SqlText, measurement: Measurement, samples: MinimumSamples | None, options: Reader
) -> Iterator[tuple[Severity, SqlText]]:
    """For each of the `thresholds`, a query for the number and its evidence, if it is crossed."""
    section = options.section("thresholds")
    error, warn = (_read_threshold(section.section(key)) for key in ("error", "warn"))
    section.finish()
    if not (error or warn):
        raise ProjectError("A measurement needs thresholds, as in thresholds (error (below 99)).")
    enough = f"{quote(samples.column)} >= {literal(samples.least)}" if samples else "true"
    value = _checked_value(measurement)
    rows = options.take("evidence_limit", int)
    rows = _EVIDENCE_ROWS if rows is None else max(rows, 0)
    if error:
        crossed = f"CASE WHEN {enough} THEN {value} {error.test} END"
        yield "error", _query(sql, crossed, error.words, rows)
    if warn:
        unless = f" AND NOT ({value} {error.test})" if error else ""
        crossed = f"CASE WHEN {enough} THEN {value} {warn.test}{unless} END"
        yield "warn", _query(sql, crossed, warn.words, rows)


def _read_threshold(bound: Reader) -> _Threshold | None:
    if not bound.options:
        return None
    (kind, given), *others = bound.options.items()
    limits = given if isinstance(given, list) else [given]
    is_numeric = all(
        isinstance(each, int | float) and not isinstance(each, bool) and math.isfinite(each)
        for each in limits
    )
    match (kind, *limits) if is_numeric and not others else ():
        case ("below" | "above", limit):
            sign = "<" if kind == "below" else ">"
            return _Threshold(f"{kind} {limit}", f"{sign} {literal(float(limit))}")
        case ("outside", low, high) if low <= high:
            test = f"NOT BETWEEN {literal(float(low))} AND {literal(float(high))}"
            return _Threshold(f"outside {low} to {high}", test)
    raise ProjectError("A threshold is (below 1), (above 9) or (outside 1 9).")


def read_minimum_samples(measurement: Measurement, options: Reader) -> MinimumSamples | None:
    if (least := options.take("minimum_samples", int)) is None:
        return None
    if not measurement.sample_count:
        raise ProjectError('"minimum_samples" needs an audit with a "sample_count".')
    return MinimumSamples(least, measurement.sample_count)


def _checked_value(measurement: Measurement) -> str:
    number = f"{quote(measurement.value)}::DOUBLE"
    fault = literal(f'The measured "{measurement.value}" must be a finite number, and not NULL.')
    return f"(CASE WHEN isfinite({number}) THEN {number} ELSE error({fault}) END)"


def _query(sql: SqlText, crossed: str, threshold: str, evidence_rows: int) -> SqlText:
    """The blocks become CTEs where they stand, so that errors keep their lines."""
    code, position, edits, names = masked(sql.text), 0, [], []
    while (head := _OPENING.match(code, position)) and (last := closing(code, head.end() - 1)):
        names.append(head[1].lower())
        edits.append((position, head.end(), f"{', ' if position else 'WITH '}__{names[-1]} AS ("))
        position = last + 1
    if names not in (["measure"], ["measure", "evidence"]) or code[position:].strip("; \t\n"):
        raise ProjectError(_FORM, place=sql.place(position))
    one = "CASE count(*) WHEN 1 THEN false ELSE error('MEASURE must give exactly one row.') END"
    result = (
        f"SELECT {literal(threshold)} AS threshold, * FROM (FROM __measure WHERE {crossed} "
        f"UNION ALL SELECT any_value(COLUMNS(*)) FROM __measure HAVING {one})"
    )
    if names[1:]:
        result += f" LEFT JOIN (FROM __evidence LIMIT {evidence_rows}) ON true"
    ending = f", __crossed AS ({result}) {MEASUREMENT_END}"
    return sql.edited([*edits, (position, len(code), ending)])
