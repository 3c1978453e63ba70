import os


def test_a_bare_seed_is_read_as_an_import_would_be(project):
    text = "code;price;since\n007;1,50;2026-01-31\n012;2,25;2026-02-01\n"
    project.write({"seeds/prices.csv": text}).build()
    project.load("imported", text)
    assert project.types("prices") == project.types("imported")
    assert project.rows("FROM prices") == project.rows("FROM imported")


def test_an_entry_gives_types_settings_and_audits(project):
    project.write(
        {
            "seeds/prices.csv": "code|price\n1|-\n1|2.5\n",
            "seeds/all.yml": """
            seeds:
              - name: prices
                csv_settings: {delimiter: "|", na_values: ["-"]}
                columns:
                  - {name: code, type: VARCHAR, audits: [unique]}
                  - {name: price, type: "DECIMAL(6,2)"}
        """,
            "models/m.sql": 'SELECT code, price::VARCHAR p FROM __seed("prices")',
        }
    )
    assert "repeats 1 value" in project.error()
    project.edit("seeds/prices.csv", "1|2", "2|2")
    project.build()
    assert project.rows("FROM m") == [("1", None), ("2", "2.50")]


def test_a_seed_is_reused_by_its_bytes(project):
    project.write({"seeds/s.csv": "n\n1\n", "models/m.sql": "FROM s"}).build()
    os.utime(project.root / "seeds/s.csv", (1, 1))
    assert not project.built()
    project.write({"seeds/s.csv": "n\n2\n"}).build()
    assert project.rows("FROM m") == [(2,)]


def test_sql_is_checked_against_a_seeds_columns(project):
    project.write({"seeds/s.csv": "price\n1\n", "models/m.sql": 'SELECT prize FROM __seed("s")'})
    [problem] = project.problems()
    assert problem.startswith("models/m.sql:1") and '"price"' in problem


def test_a_value_that_does_not_fit_its_type_is_named(project):
    project.write(
        {
            "seeds/s.csv": "n\n1\n1.5\n",
            "seeds/s.yml": "seeds:\n  - {name: s, columns: [{name: n, type: INTEGER}]}",
        }
    )
    assert "1.5" in project.error() and "seeds/s.csv" in project.error()
