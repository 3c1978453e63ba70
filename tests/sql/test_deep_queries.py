"""Deep SQL works within Python's own recursion limit, which a library must leave alone."""

import json
import sys

from headrace.sql.references import decode_tree


def test_a_deep_expression_is_read_to_its_bottom(project):
    limit, total = sys.getrecursionlimit(), "(FROM b)" + " + 1" * 600
    project.write({"a.sql": f"SELECT {total} AS n", "b.sql": "SELECT 1 AS n"}).build()
    assert project.rows("FROM a") == [(601,)]
    assert sys.getrecursionlimit() == limit


def test_a_tree_past_the_limit_holds_the_same_values():
    inner = {'a "[b]"': [1, -2.5e30, True, None, "{\\:, é\n", [], {}], "": ""}
    tree = decode_tree('{"x": [' * 20_000 + json.dumps(inner) + "]}" * 20_000)
    for _ in range(20_000):
        [tree] = tree["x"]
    assert tree == inner


def test_column_lineage_follows_deep_brackets(project):
    deep = "abs(" * 80 + "n" + ")" * 80
    project.write({"a.sql": f"SELECT {deep} AS m FROM b", "b.sql": "SELECT 1 AS n"})
    trace = project.client.lineage("a.m")
    assert [link.source for link in trace.upstream] == ["b.n"] and not trace.unknown


def test_stored_views_follow_a_table_whose_columns_changed(project):
    project.write({f"v{i + 1}.sql": f"MODEL (materialized view); FROM v{i}" for i in range(3)})
    project.write({"v0.sql": "SELECT 1 AS n", "z.sql": "FROM v3"}).build()
    project.write({"v0.sql": "SELECT 'a' AS n, 2 AS m"}).client.build(select=["v0"])
    project.client.build(select=["z"])
    assert project.rows("FROM z") == [("a", 2)]
