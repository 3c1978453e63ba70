"""Loaders, and the managed sources that they fill."""

import pytest

from tests.support.samples import IMPORTS, feed, managed


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("write_strategy: table", [(2, 2, "c"), (3, 3, "d")]),
        (
            "write_strategy: append",
            [(1, 1, "a"), (2, 2, "b"), (2, 2, "c"), (3, 3, "d"), (4, 2, "x")],
        ),
        (
            "write_strategy: delete_insert, cursor_column: day",
            [(1, 1, "a"), (2, 2, "c"), (3, 3, "d")],
        ),
        (
            "write_strategy: merge, cursor_column: day, unique_key: id",
            [(1, 1, "a"), (2, 2, "c"), (3, 3, "d"), (4, 2, "x")],
        ),
    ],
)
def test_each_write_strategy(project, options, expected):
    feed(managed(project, options), (1, 1, "a"), (2, 2, "b"), (4, 2, "x")).build()
    feed(project, (2, 2, "c"), (3, 3, "d")).build()
    assert project.rows("FROM m ORDER BY ALL") == expected
    assert project.printed() == [
        "cursor None",
        "cursor 2" if "cursor" in options else "cursor None",
    ]
    tip = project.tip()
    if "append" in options:
        feed(project)
    assert project.built() == ["raw"] and project.tip() == tip


def test_a_merge_takes_a_keys_latest_row_and_refuses_a_tie(project):
    feed(
        managed(project, "write_strategy: merge, cursor_column: day, unique_key: id"),
        (1, 2, "b"),
        (1, 1, "a"),
    ).build()
    assert project.rows("FROM m") == [(1, 2, "b")]
    assert "id=1" in feed(project, (1, 3, "c"), (1, 3, "d")).error()


def test_a_model_can_use_a_column_in_the_run_that_first_loads_it(project):
    feed(managed(project, "write_strategy: append"), (1,)).build()
    feed(project, (2, 7)).write({"models/m.sql": 'SELECT id, day FROM __source("raw")'}).build()
    assert project.rows("FROM m ORDER BY id") == [(1, None), (2, 7)]


def test_declared_types_are_cast_to_but_nothing_is_rounded(project):
    managed(
        project,
        "columns: [{name: id, type: INTEGER}, {name: day, type: DATE}, {name: v, type: VARCHAR}]",
    )
    feed(project, ("1", "2026-01-02")).build()
    assert project.text("FROM raw") == [("1", "2026-01-02", None)]
    assert "1.5" in feed(project, (1.5, None)).error()


def test_batches_and_dicts_stream_into_one_table(project):
    code = (
        IMPORTS
        + """
@loader
def raw(ctx):
    yield from pa.table({"n": range(10)}).to_batches(3)
    yield {"n": 0.5, "late": "x"}
    yield pa.table({"n": [1]})
"""
    )
    managed(project, code=code).build()
    assert project.rows("SELECT count(*), sum(n), max(late) FROM m") == [(12, 46.5, "x")]
    project.edit("loaders/raw.py", "0.5", "'half'")
    assert "several types" in project.error()


def test_a_load_belongs_to_the_runs_transaction_and_branch(project):
    feed(
        managed(project, "write_strategy: append, columns: [{name: id, audits: [unique]}]"), (1,)
    ).build()
    assert "repeats" in project.error()
    feed(project, (2,)).build(branch="try")
    assert project.rows("FROM raw") == [(1,)]
    assert project.rows("FROM raw ORDER BY id", ref="try") == [(1,), (2,)]
    assert len(list(project.client.get_commits(ref="try"))) == 3


def test_loaders_run_only_when_selected_and_never_in_a_dry_run(project):
    feed(managed(project), (1,))
    assert "has not been loaded" in project.error(dry_run=True)
    assert project.reasons() == {"raw": "always runs", "m": "new"}
    project.build()
    project.events.clear()
    for options in ({"dry_run": True}, {"load": False}, {"select": "m"}):
        project.build(**options)
    assert not project.printed()
    assert project.built(select="+m") == ["raw"]


def test_a_loader_reads_the_tasks_and_loaders_before_it(project):
    code = (
        IMPORTS
        + """
@task
def token(ctx):
    return 5

@loader(depends_on=token)
def accounts(ctx):
    return [{"id": ctx.result_of(token).payload}]

@loader(depends_on=[accounts])
def raw(ctx):
    [(found,)] = ctx.query(f"SELECT id FROM {ctx.loader(accounts).destination}")
    return [{"id": found + ctx.loader(accounts).max("id"), "reload": ctx.is_reload}]
"""
    )
    managed(project, code=code).build(select="+m", reload=True)
    assert project.rows("FROM m") == [(10, True)]
    assert project.tables() == ["public.__loader__accounts", "public.m", "public.raw"]
    assert not project.client.plan().orphans


def test_results_from_before_the_commit_count_only_if_it_was_made(project):
    code = (
        IMPORTS
        + """
@task
def page(ctx):
    last = ctx.result_of(page, default=None)
    return last.payload + 1 if last else 1

@loader(depends_on=page)
def raw(ctx):
    return [{"page": ctx.result_of(page).payload}]
"""
    )
    managed(project, code=code).build()
    project.write({"models/bad.sql": "SELECT error('no')::INTEGER n"}).failure()
    project.write({"models/bad.sql": None}).build()
    assert project.rows("FROM m") == [(2,)]


@pytest.mark.parametrize(("mode", "status"), [("soft", "built"), ("hard", "skipped")])
def test_only_a_hard_skip_holds_back_a_sources_readers(project, mode, status):
    feed(managed(project), (1,)).build()
    project.write(
        {
            "loaders/raw.py": IMPORTS
            + f"@loader\ndef raw(ctx):\n    return ctx.skip('closed', mode='{mode}')"
        }
    )
    project.edit("models/m.sql", "FROM", "SELECT id + 1 id FROM")
    assert {n.id: n.status for n in project.build().nodes} == {
        "loader:raw": "skipped",
        "model:m": status,
    }


@pytest.mark.parametrize("word", ["return", "yield"])
def test_a_generator_that_skips_leaves_its_table_alone(project, word):
    feed(managed(project), (1,)).build()
    project.edit(
        "loaders/raw.py",
        "    yield from",
        f"    yield {{'id': 5}}\n    {word} ctx.skip('closed')\n    yield from",
    )
    assert not project.built() and project.rows("FROM raw") == [(1,)]


def test_a_loader_does_not_write_over_an_imported_table(project):
    project.load("raw", "id\n9\n")
    assert "--adopt raw" in feed(managed(project), (1,)).error()
    assert not project.printed()
    project.build(adopt="raw")
    assert project.rows("FROM raw") == [(1,)]


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ("", "@loader\ndef raw(ctx): pass", "Return or yield the rows"),
        ("", "@loader\ndef raw(ctx): ctx.execute_sql('DROP TABLE x')", "no table public.x"),
        ("write_strategy: table", "@loader\ndef raw(ctx): pass", "has a write_strategy"),
        (
            "",
            "@loader\ndef raw(ctx):\n    yield {'id': 1}\n    raise OSError('gone')",
            "loaders/raw.py:9",
        ),
        ("", "@loader(depends_on=model('m'))\ndef raw(ctx): pass", "Python @model"),
        ("write_strategy: merge", "@loader\ndef raw(ctx): pass", "unique_key"),
        ("write_strategy: append", "@task\ndef other(ctx): pass", "no @loader"),
    ],
)
def test_a_broken_loader_names_the_cause_and_publishes_nothing(project, options, code, said):
    assert said in managed(project, options, IMPORTS + code).error()


def test_a_source_is_audited_however_its_loader_was_selected(project):
    feed(managed(project, "columns: [{name: id, audits: [not_null]}]"), (1,), (None,))
    assert "is NULL in 1 row" in project.error(select="loader:raw")


def test_a_merge_keeps_the_later_version_and_replaces_rows_whole(project):
    feed(
        managed(project, "write_strategy: merge, cursor_column: day, unique_key: id"),
        (1, 5, "new"),
        (2, 1, "a"),
    ).build()
    feed(project, (1, 2), (2, 2)).build()
    assert project.rows("FROM m ORDER BY id") == [(1, 5, "new"), (2, 2, None)]


def test_a_column_widens_to_its_first_fraction_and_to_a_declared_type(project):
    feed(managed(project, "write_strategy: append"), (10, 1)).build()
    feed(
        managed(project, "write_strategy: append, columns: [{name: day, type: VARCHAR}]"),
        (9.5, "x"),
    ).build()
    assert project.rows("FROM raw ORDER BY id") == [(9.5, "x"), (10.0, "1")]


def test_declared_text_json_and_times_keep_their_values(project):
    managed(
        project,
        "columns: [{name: id, type: VARCHAR}, {name: day, type: TIMESTAMP}, {name: v, type: JSON}]",
    )
    feed(
        project, (1, "2026-01-01T12:00:00+05:00 ", {"a": 1}), (2.5, "2026-01-02", {"b": "x"})
    ).build()
    assert project.text("FROM raw") == [
        ("1", "2026-01-01 07:00:00", '{"a": 1}'),
        ("2.5", "2026-01-02 00:00:00", '{"b": "x"}'),
    ]


def test_a_dict_that_is_yielded_again_gives_each_of_its_states(project):
    code = "@loader\ndef raw(ctx):\n    row = {}\n    for row['id'] in range(3):\n        yield row"
    managed(project, code=IMPORTS + code).build()
    assert project.rows("FROM m") == [(0,), (1,), (2,)]


def test_a_hard_skip_holds_back_exports_and_nothing_unrelated(project):
    code = "@loader\ndef raw(ctx): return ctx.skip(mode='hard')\n@task(depends_on=model('m'))\ndef out(ctx): pass"
    assert managed(project, code=IMPORTS + code).write(
        {"models/other.sql": "SELECT 1 n"}
    ).built() == ["other"]


def test_a_check_on_what_a_loader_needs_stops_the_commit(project):
    code = """
from headrace.checks import check
@task
def fetch(ctx): pass
@check(depends_on=fetch)
def sound(ctx): return False
@loader(depends_on=fetch)
def raw(ctx): return [{"id": 1}]
"""
    assert "sound did not pass" in managed(project, code=IMPORTS + code).error()


def test_a_null_cursor_does_not_beat_a_stored_one(project):
    feed(
        managed(project, "write_strategy: merge, cursor_column: day, unique_key: id"), (1, 5, "a")
    ).build()
    feed(project, (1, None, "b")).build()
    assert project.rows("FROM raw") == [(1, 5, "a")]


@pytest.mark.parametrize(
    ("stored", "columns", "new"), [(1.6, "[{name: id, type: INTEGER}]", 1), (2**53 + 1, "[]", 0.5)]
)
def test_a_change_of_type_never_changes_a_stored_value(project, stored, columns, new):
    feed(managed(project, "write_strategy: append"), (stored,)).build()
    assert (
        str(stored)
        in feed(managed(project, f"write_strategy: append, columns: {columns}"), (new,)).error()
    )


@pytest.mark.parametrize("values", [("1.5", "2"), ("Decimal('1.5')", "Decimal('12.345')")])
def test_numbers_of_other_widths_fit_an_undeclared_column(project, values):
    for value in values:
        code = f"from decimal import Decimal\n@loader\ndef raw(ctx): return [{{'n': {value}}}]"
        managed(project, "write_strategy: append", IMPORTS + code).build()
    assert project.rows("SELECT sum(n)::DOUBLE FROM raw") == [
        (13.845 if "Decimal" in values[0] else 3.5,)
    ]


def test_a_loader_writes_where_its_sources_table_says(project):
    feed(managed(project, "table: landing.rows"), (1, 1, "a")).build()
    assert project.tables() == ["landing.rows", "public.m"]
    assert project.rows("FROM m") == [(1, 1, "a")]
    [problem] = managed(project, "table: landing.rows, schema: other").problems()
    assert "already names a namespace" in problem
