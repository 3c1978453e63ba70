import pytest


@pytest.fixture
def shop(project):
    return project.write(
        {
            "seeds/orders.csv": "id,price,quantity\n1,2,3\n",
            "models/lines.sql": "WITH o AS (FROM orders) SELECT id, price * quantity AS total FROM o",
            "models/ranked.py": """
            from typing import Annotated
            import pyarrow as pa
            from headrace import Int64, Model, TableField, TableSchema, model

            class Ranked(TableSchema):
                amount: Annotated[Int64, TableField(lineage="lines['total']")]

            @model()
            def ranked(lines=Model("lines")) -> Annotated[pa.Table, Ranked]:
                return lines.select(["total"]).rename_columns(["amount"])
        """,
            "models/best.sql": "SELECT max(amount) AS top FROM ranked",
        }
    )


def pairs(links):
    return {(link.source, link.target) for link in links}


def test_a_column_is_followed_through_sql_and_declared_lineage(shop):
    trace = shop.client.lineage("lines.total")
    assert pairs(trace.upstream) == {
        ("orders.price", "lines.total"),
        ("orders.quantity", "lines.total"),
    }
    assert pairs(trace.downstream) == {
        ("lines.total", "ranked.amount"),
        ("ranked.amount", "best.top"),
    }


def test_lineage_is_a_tree_json_or_mermaid(shop):
    tree = shop.run("lineage", "ranked").stdout
    assert tree == "ranked\nupstream:\n  lines\n    orders\ndownstream:\n  best\n"
    assert shop.json("lineage", "ranked")["downstream"] == [{"source": "ranked", "target": "best"}]
    chart = shop.run("lineage", "ranked", "--direction", "downstream", "--format", "mermaid").stdout
    assert chart == 'flowchart LR\n  n0["ranked"]\n  n1["best"]\n  n0 --> n1\n'


def test_an_unknown_name_gets_a_suggestion(shop):
    assert '"total"' in shop.run("lineage", "lines.totl", code=1).stderr
    assert '"lines"' in shop.run("lineage", "line", code=1).stderr


def test_two_formats_contradict_each_other(shop):
    done = shop.run("lineage", "lines", "--json", "--format", "mermaid", code=2)
    assert "contradict" in done.stderr
