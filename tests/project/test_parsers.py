"""Properties of the small parsers."""

import contextlib

from hypothesis import given
from hypothesis import strategies as st

from headrace.core.errors import ProjectError
from headrace.core.names import literal, quote
from headrace.core.sql_text import masked, normalized_sql
from headrace.project.syntax.headers import split_header
from tests.support.projects import plain_duckdb

DB = plain_duckdb()
awkward = st.text(st.sampled_from([*"a e'\"\\$-/*;(),\né"]), max_size=12)
words = st.from_regex(r"w[a-z]{0,4}", fullmatch=True)


@given(
    st.one_of(awkward, st.integers(-(2**100), 2**100), st.floats(allow_nan=False), st.booleans())
)
def test_a_literal_is_its_value_on_one_line(value):
    assert "\n" not in literal(value)
    assert DB.execute(f"SELECT {literal(value)}").fetchall() == [(value,)]


gaps = st.sampled_from([" ", "\n", " -- it's ; \"\n", "/* ' /* ; */ */"])
items = st.one_of(
    awkward.map(literal),
    awkward.map(lambda text: f"1 AS {quote('n' + text)}"),
    awkward.map(lambda text: f"$q${text} $q$"),
)


@given(st.lists(st.tuples(gaps, items), min_size=1, max_size=5))
def test_strings_and_comments_end_where_duckdb_ends_them(parts):
    sql = "SELECT " + ",".join(gap + item for gap, item in parts)
    assert masked(sql).count(",") == len(parts) - 1 and ";" not in masked(sql)
    assert DB.execute(normalized_sql(sql)).fetchall() == DB.execute(sql).fetchall()


values = st.recursive(
    st.one_of(awkward, st.booleans()),
    lambda inner: st.one_of(st.lists(inner, max_size=3), st.dictionaries(words, inner, max_size=3)),
    max_leaves=8,
)


def written(value):
    if isinstance(value, dict):
        return (
            "(" + "".join(f"{key} {written(item)}, -- note\n" for key, item in value.items()) + ")"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"


@given(st.dictionaries(words, values, max_size=4))
def test_a_model_block_reads_back_what_was_written(options):
    text = f"MODEL {written(options)};\nSELECT 1"
    found, sql = split_header(text, "a.sql")
    assert found == options
    assert sql.place(sql.text.index("SELECT")).line == text.count("\n") + 1


@given(
    st.sampled_from(["MODEL (", "MODEL (columns (a (type ", "-- headrace:"]),
    st.text(st.sampled_from([*"ab =,()[]'\";\n"])),
)
def test_any_header_is_read_or_refused_cleanly(start, rest):
    with contextlib.suppress(ProjectError):
        assert (start + rest).endswith(split_header(start + rest, "a.sql")[1].text)
