"""What is recorded of the Parquet files that are written."""

import pytest

from headrace.core.names import TableName
from headrace.lake.format.objects import Statistics
from headrace.write import writes


@pytest.mark.parametrize("has_few_rows", [False, True])
@pytest.mark.parametrize(
    "text", ["null", "NULL", "7", "", 'a "b" \\ \n', "é\N{GRINNING FACE}", "a\0b", "{x=1}"]
)
def test_bounds_keep_any_text(session, text, has_few_rows):
    session.has_few_rows = has_few_rows
    value = f"decode(unhex('{text.encode().hex()}'))"
    rows = session.describe(
        f"""FROM (VALUES ({value}, 'nan'::DOUBLE), (NULL, 1.5)) t("a ""b"".c", "x")"""
    )
    [file] = session.lake.files(writes.create(session, rows, TableName("public", "t"), ()))
    assert file.statistics == {
        "1": Statistics(1, 0, text, text),
        "2": Statistics(0, 1, "1.5", "1.5"),
    }


def test_many_small_models_are_built_and_audited(project):
    header = "MODEL (materialized table, columns (id (audits [not_null, unique])));"
    models = {f"m{n}.sql": f"{header} SELECT range + {n} AS id FROM range(300)" for n in range(100)}
    project.write(models).build()
    assert project.rows("SELECT min(id), count(*) FROM m99") == [(99, 300)]
    project.write(
        {name: sql.replace("range +", "nullif(range, 7) +") for name, sql in models.items()}
    )
    assert 'column "id" of m99 is NULL in 1 row' in project.error().replace("public.", "")
