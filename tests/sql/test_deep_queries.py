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
