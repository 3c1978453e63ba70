"""A compile that renders only the edited model gives what a whole one would."""

import time

import headrace
from headrace.compiler import recompile

PLAIN = "{{ config(materialized='table') }}\nselect n + 1 as n from {{ ref(\n'a') }} -- end\n"
UNIT_TEST = """
unit_tests:
  - {name: t, model: tested, given: [{input: ref('a'), rows: []}], expect: {rows: []}}
"""
FILES = {
    "models/a.sql": "select 1 as n",
    "models/b.sql": PLAIN,
    "models/c.sql": "select n from {{ ref('b') }}",
    "models/inlined.sql": "{{ config(materialized='ephemeral') }} select 1 as n",
    "models/over.sql": "select n + 1 as n from {{ ref('inlined') }}",
    "models/tested.sql": PLAIN,
    "models/tests.yml": UNIT_TEST,
}
CODE_READER = "select n from ({{ graph.nodes['model.shop.a'].raw_code if execute }})"
#: The files of each edit, and whether it is compiled alone.
EDITS = [
    ({"models/b.sql": PLAIN.replace("+ 1", "+ 2")}, True),
    ({"models/b.sql": PLAIN.replace("n + 1", "len('a@b $c')::int")}, True),
    ({"models/b.sql": PLAIN.replace("n + 1", "nope")}, False),
    ({"models/b.sql": PLAIN.replace("as n", "as m")}, False),
    ({"models/b.sql": PLAIN, "models/a.sql": "select 2 as n"}, True),
    ({"models/b.sql": PLAIN.replace("'table'", "'view'")}, False),
    ({"models/a.sql": "-- headrace: materialized=table\nselect 1 as n"}, False),
    ({"models/a.sql": "select 1 as n"}, False),
    ({"models/over.sql": FILES["models/over.sql"].replace("1", "2")}, False),
    ({"models/tested.sql": PLAIN.replace("+ 1", "+ 2")}, False),
    ({"models/.hidden/d.sql": "select 1 as n"}, False),
    ({"models/reader.sql": CODE_READER}, False),
    ({"models/a.sql": "select 3 as n"}, False),
]


def outcome(project, cache):
    time.sleep(0.025)  # So that the files' times are old enough to be trusted.
    try:
        compiled = project.client.compile(cache=cache)
    except headrace.HeadraceError as error:
        return error.problems
    files = {path: path.read_text() for path in project.root.glob("target/compiled/**/*.sql")}
    return compiled.dag, compiled.problems, compiled.unbound, files


def test_an_edit_compiled_alone_gives_the_same(dbt, monkeypatch):
    keep_signatures, alone = recompile.keep_signatures, []

    def noting(*arguments):
        alone.append(keep_signatures(*arguments))
        return alone[-1]

    monkeypatch.setattr(recompile, "keep_signatures", noting)
    outcome(dbt.write(FILES), True)
    for files, is_alone in EDITS:
        alone.clear()
        dbt.write(dict.fromkeys(path for path in files if (dbt.root / path).exists()))
        dbt.write(files)  # Anew, as editors save.
        assert (outcome(dbt, True), any(alone)) == (outcome(dbt, False), is_alone), files
