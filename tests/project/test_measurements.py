"""Measurement audits, and the audits that Python factories make."""

import pytest

from headrace import BuildError

RATE = """
    AUDIT (evaluation measurement, value rate, sample_count total, sample_unit rows);
    MEASURE (SELECT count(*) AS total, 100 * avg((@condition)::INT) AS rate FROM @relation);
    EVIDENCE (SELECT n AS offender FROM @relation WHERE NOT (@condition));
"""


def outcomes(project, options, rows=10):
    model = f"MODEL (audits [rate ({options})]); FROM range({rows}) t(n)"
    project.write({"audits/generic/rate.sql": RATE, "models/m.sql": model})
    try:
        checks = project.build().checks
    except BuildError as error:
        checks = error.result.checks
    return [check.status for check in checks], " ".join(check.message or "" for check in checks)


def test_the_worst_threshold_that_is_crossed_decides(project):
    both = "thresholds (warn (below 90), error (below 50)), evidence_limit 2, minimum_samples 5"
    assert outcomes(project, f'condition "n < 9", {both}')[0] == ["passed", "passed"]
    statuses, said = outcomes(project, f'condition "n < 5", {both}')
    assert statuses == ["passed", "warned"]
    assert "below 90" in said and "offender" in said and "2 rows" in said
    assert outcomes(project, f'condition "n < 4", {both}')[0] == ["failed", "passed"]
    for too_few in (0, 4):
        statuses, said = outcomes(project, f'condition "false", {both}', too_few)
        assert statuses == ["warned", "warned"]
        assert f"not judged: it has {too_few} samples, and minimum_samples is 5" in said
    ranged = 'condition "n < 5", thresholds (error (outside 50 60))'
    assert [outcomes(project, ranged, rows)[0] for rows in (10, 11)] == [["passed"], ["failed"]]


@pytest.mark.parametrize(
    ("measure", "said"),
    [
        ("SELECT NULL::INT AS v", "finite number"),
        ("SELECT 1 AS v WHERE false", "exactly one row"),
        ("FROM range(2) t(v)", "exactly one row"),
    ],
)
def test_a_measurement_that_is_no_number_fails_even_a_warning(project, measure, said):
    header = "AUDIT (evaluation measurement, value v, thresholds (warn (above 5)));"
    project.write({"audits/singular/a.sql": f"{header} MEASURE ({measure});", "m.sql": "SELECT 1"})
    assert said in project.error()


def test_a_factory_gives_audits_and_an_edit_to_it_counts(sqlbuild):
    sqlbuild.write(
        {
            "audits/generic/rate.sql": RATE,
            "python/quality.py": """
                from sqlbuild.audits import *
                from sqlbuild.audits import audit_factory

                @audit_factory
                def quality():
                    return [
                        AuditCase("listed", "accepted_values", {"column": "n", "values": (0, 1)},
                                  AuditSeverity.WARN),
                        AuditCase("small", "rate", {"condition": "n < 2"},
                                  thresholds=MeasurementThresholds(error=below(50))),
                    ]
            """,
            "models/m.sql": "MODEL (audit_factories [quality]); FROM range(3) t(n)",
        }
    )
    assert {check.id: check.status for check in sqlbuild.build().checks} == {
        "audit:listed:model:m:n": "warned",
        "audit:small:model:m": "passed",
    }
    sqlbuild.edit("python/quality.py", "below(50)", "outside(lower=70, upper=80)")
    assert "outside 70 to 80" in sqlbuild.error()
