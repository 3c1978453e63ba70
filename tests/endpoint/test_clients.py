"""Real clients list the tables and read them."""

import os
import shutil
import subprocess
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa
from psycopg.types import TypeInfo

from tests.support.served import TOKEN

DRIVER = Path("/usr/share/java/postgresql.jar")


def needs(what, is_there):
    if not is_there and not os.environ.get("CI"):
        pytest.skip(f"It needs {what}.")


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert not (done.returncode or done.stderr), done.stderr
    return done.stdout.splitlines()


def test_psql(shop, port):
    needs("psql", shutil.which("psql"))
    shop.client.create_branch("trial")

    def psql(command):
        return output("psql", f"postgresql://me@127.0.0.1:{port}/main", "-XAtc", command)

    assert psql(r"\dt") == ["public|orders|table|me"]
    assert psql(r"\dv marts.*") == ["marts|large|view|me"]
    assert psql(r"\dt+")[0].endswith("|One row for each order.")
    assert psql(r"\dn") == ["marts|me", "public|me"]
    assert [line.split("|")[0] for line in psql(r"\l")] == ["main", "trial"]
    columns = ["id|integer", "amount|numeric(10,2)", "day|date", "name|text", "pair|bigint[]"]
    assert psql(r"\d orders") == [f"{column}|||" for column in columns]
    assert psql(r"\d+ orders")[0].startswith("id|integer|")
    assert psql(r"\d+ marts.large")[0].startswith("id|integer|")
    assert psql(r"\df") == []
    assert psql("SELECT 1; SELECT count(*) FROM marts.large") == ["1", "2"]


def test_sqlalchemy_and_pandas(port):
    engine = sa.create_engine(
        f"postgresql+psycopg://me@127.0.0.1:{port}/main", poolclass=sa.NullPool
    )
    inspector = sa.inspect(engine)
    assert inspector.default_schema_name == "public"
    assert inspector.get_schema_names() == ["information_schema", "marts", "public"]
    assert inspector.get_table_names() == ["orders"]
    assert inspector.get_view_names("marts") == ["large"]
    assert "id > 2" in inspector.get_view_definition("large", "marts")
    assert inspector.has_table("orders") and not inspector.has_table("large")
    orders = sa.Table("orders", sa.MetaData(), autoload_with=engine)
    assert orders.comment == "One row for each order."
    assert [str(c.type) for c in orders.c] == ["INTEGER", "NUMERIC(10, 2)", "DATE", "TEXT", "ARRAY"]
    with engine.connect() as db:
        query = sa.select(sa.func.sum(orders.c.amount)).where(orders.c.id.in_([1, 2])).limit(3)
        assert db.scalar(query) == Decimal("3.75")
        streamed = db.execution_options(yield_per=2).scalars(sa.select(orders.c.id))
        assert list(streamed) == [0, 1, 2, 3, 4]
    assert pd.read_sql_table("orders", engine).amount.tolist() == [0, 1.25, 2.5, 3.75, 5]
    assert pd.read_sql("SELECT * FROM marts.large", engine).id.tolist() == [3, 4]


def test_jdbc(shop, serve):
    needs("Java and PostgreSQL's JDBC driver", shutil.which("javac") and DRIVER.exists())
    url = f"jdbc:postgresql://127.0.0.1:{serve(TOKEN)}/main?user=me&password={TOKEN}"
    program = Path(__file__).with_name("Jdbc.java")
    assert output(
        "java",
        "-XX:TieredStopAtLevel=1",
        "-Duser.timezone=Asia/Kolkata",
        "-cp",
        DRIVER,
        program,
        url,
    ) == [
        *("main|", "information_schema|", "marts|", "pg_catalog|", "public|"),
        *("public|orders|TABLE|One row for each order.|", "marts|large|VIEW|null|"),
        *("id|int4|0|", "amount|numeric|2|", "day|date|0|", "name|text|0|", "pair|_int8|0|"),
        "SELECT|",
        *["2|2.50|2026-01-03|name 2|[2, 3]|"] * 7,
        "true|",
        *(f"{n}|" for n in range(5)),
    ]


def test_the_catalog_by_hand(db):
    columns = db.execute(
        "SELECT table_catalog, data_type, numeric_scale FROM information_schema.columns "
        "WHERE table_name = 'orders' ORDER BY ordinal_position LIMIT 2"
    )
    assert columns.fetchall() == [("main", "integer", None), ("main", "numeric", 2)]
    assert db.execute("SHOW TABLES").fetchall() == [("marts", "large"), ("public", "orders")]
    about = "SELECT current_database(), current_schema(), current_user, version()"
    *names, version = db.execute(about).fetchone()
    assert names == ["main", "public", "reader"] and version.startswith("PostgreSQL 15")
    count = "SELECT count(*) FROM pg_attribute WHERE attrelid = 'public.orders'::regclass"
    assert db.execute(count).fetchone() == (5,)
    assert db.execute("FROM information_schema.table_constraints").fetchall() == []
    quoted = 'SELECT count(*) FROM "main"."information_schema"."tables", "pg_catalog"."pg_class" JOIN main.marts.large ON true'
    assert db.execute(quoted).fetchone() == (8,)
    assert TypeInfo.fetch(db, "int4").array_oid == 1007
