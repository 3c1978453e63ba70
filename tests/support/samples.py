"""Project files that several test modules use."""

import json

APPENDING = "-- headrace: materialization_strategy=APPEND\n"


SHOUT = """
    from headrace.functions import udf

    @udf(arguments={"text": "VARCHAR"}, returns="VARCHAR")
    def shout(text):
        return text and text.upper()
"""


EVERY_KIND = {
    "sources/s.yml": "sources:\n  - {name: raw, managed: true, write_strategy: table, columns: [{name: id, type: BIGINT}]}",
    "seeds/rates.csv": "code,rate\na,1\n",
    "functions/sql/net.sql": "FUNCTION (arguments (cents INTEGER), returns DOUBLE);\ncents / 100",
    "models/orders.sql": 'MODEL (description "Orders.", tags [marts], columns (id (audits [not_null]))); SELECT id FROM __source("raw")',
    "models/holds.py": '@expectation()\ndef holds(rows=Model("orders")):\n    return True\n',
    "tests/unit/t.sql": "TEST (); WITH __source__raw AS (SELECT 2 id), __expected__orders AS (SELECT 2 id) SELECT 1",
    "tests/scenarios/day.sql": 'SCENARIO (); WITH __source__raw AS (SELECT 2 id), __expected__orders AS (SELECT 2 id), __assert__small AS (FROM __ref("orders") WHERE id > 2)',
    "python/nodes.py": """
        from headrace.assets import asset
        from headrace.checks import check
        from headrace.loaders import loader
        from headrace.refs import model
        from headrace.tasks import task

        @loader
        def raw(ctx):
            return [{"id": 1}]

        @task
        def prepare(ctx):
            return 1

        @asset(depends_on=[prepare, model("orders")], group="exports", meta={"owner": "sales"})
        def export(ctx):
            return ctx.result(metadata={"file": "out.csv"})

        @check(depends_on=export)
        def exported(ctx):
            return True
    """,
}


IMPORTS = """\
import json
import pyarrow as pa
from headrace.loaders import loader
from headrace.refs import model
from headrace.tasks import task
"""
FEED = (
    IMPORTS
    + """
@loader
def raw(ctx):
    ctx.log(f"cursor {ctx.current_cursor_value}")
    yield from json.load(open("feed.json"))
"""
)


def managed(project, options="", code=FEED):
    return project.write(
        {
            "sources/s.yml": f"sources:\n  - {{name: raw, managed: true, {options}}}\n",
            "loaders/raw.py": code,
            "models/m.sql": 'FROM __source("raw")',
        }
    )


def feed(project, *rows, names=("id", "day", "v")):
    return project.write(
        {"feed.json": json.dumps([dict(zip(names, row, strict=False)) for row in rows])}
    )
