import re
from pathlib import Path

import duckdb
import pytest

from headrace.sql import aggregates

CASES = [
    pytest.param(sql, *verdict.split(": "), id=f"{title} {verdict.split(':')[0]}")
    for title, verdicts, sql in re.findall(
        r"^-- ([^|\n]+) \| (.+)\n(.+);$", Path(__file__).with_name("verdicts.sql").read_text(), re.M
    )
    for verdict in verdicts.split(" | ")
]
ROWS = {
    "t": """SELECT i::INT AS id, nullif(i % 7, 5)::INT AS k, nullif(i % 5, 4)::INT AS v,
        ['0.0', '-0.0', 'nan', '1.5', NULL][i % 5 + 1]::DOUBLE AS f, range(i % 3) AS l""",
    "u": "SELECT nullif(i // 2, 11)::INT % 6 AS k, 'n' || i % 3 AS name, (i % 4)::INT AS w",
    "e": "SELECT (i * 2)::INT AS id, (i % 3)::INT AS k, (i % 4)::INT AS v",
}
FIRST = {"t": 20, "u": 6, "e": 8}


@pytest.mark.parametrize(("sql", "changes", "verdict"), CASES)
def test_verdict(pipeline, sql, changes, verdict):
    for name in [name for name in ROWS if re.search(rf"\b{name}v?\b", sql)]:
        pipeline.replace(name, f"{ROWS[name]} FROM range({FIRST[name]}) r(i)")
    if "tv" in sql:
        pipeline.view("tv", "SELECT * REPLACE (v * 2 AS v) FROM t")
    pipeline.model("m", sql)
    pipeline.build(check=False)
    for kind, name in changes.split():
        if kind == "~":
            pipeline.delete(name, "k = 1" if name == "u" else "id IN (2, 6, 12, 15)")
        pipeline.append(name, f"{ROWS[name]} FROM range(20, 24) r(i)")
    way, _, culprit = verdict.partition(" at ")
    assert pipeline.build() == {"m": way}, getattr(pipeline.outcomes["m"], "__cause__", None)
    if culprit:
        assert sql[pipeline.outcomes["m"].site.offset :].startswith(culprit)


def test_every_function_that_sees_or_gives_several_rows_is_listed():
    functions = duckdb.connect().execute(
        "SELECT function_name, function_type, macro_definition FROM duckdb_functions()"
    )
    functions = functions.fetchall()
    assert {name for name, kind, _ in functions if kind == "aggregate"} <= aggregates.AGGREGATES
    for listed in (aggregates.AGGREGATES, aggregates.ORDER_DEPENDENT, aggregates.UNNESTING):
        for name, kind, body in functions:
            if kind == "macro" and "SELECT" not in body:
                assert name in listed or listed.isdisjoint(re.findall(r'(\w+)"?\(', body))
