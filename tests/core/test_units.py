"""Durations, which every option and command reads by one grammar."""

import pytest

from headrace.core.errors import ProjectError
from headrace.core.units import interval, seconds_in
from tests.support.projects import plain_duckdb


@pytest.mark.parametrize(
    "text", ["0", "90m", "1d12h", " 1D 2H ", "1.5 hours", "2 w", "007s", "3 min", "0.250000s"]
)
def test_a_duration_is_as_long_in_seconds_as_in_sql(text):
    [(seconds,)] = plain_duckdb().execute(f"SELECT epoch({interval(text)})").fetchall()
    assert seconds_in(text) == seconds


def test_months_follow_the_calendar_in_sql_and_are_never_cut_short_by_gc():
    assert interval("1y2mo") == interval("1 year 2 months") == "INTERVAL '1 year 2 month'"
    assert seconds_in("1mo") == seconds_in("31d")


@pytest.mark.parametrize("text", ["", "3", "d", "5ms", "-1d", "1d!", "1.d", "1d 2", "2 dogs"])
def test_other_text_is_no_duration(text):
    assert interval(text) is None
    with pytest.raises(ProjectError, match="not a span of time"):
        seconds_in(text)


def test_gc_does_not_take_a_capital_m_for_minutes():
    with pytest.raises(ProjectError):
        seconds_in("6M")
