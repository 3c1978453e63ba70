import pytest


@pytest.mark.parametrize("is_altered", [False, True])
def test_a_large_cached_result_is_reused_until_its_file_is_written_to(project, is_altered):
    rows = "MODEL (materialized none);\nSELECT range AS n FROM range(3000000)"
    total = "MODEL (materialized table);\nSELECT sum(n) + 0 AS n FROM big"
    project.write({"big.sql": rows, "total.sql": total}).build()
    [file] = (project.root / ".headrace/cache").glob("*.arrow")
    if is_altered:
        with file.open("r+b") as content:
            content.seek(10_000_000)
            content.write(b"\xff")
    project.edit("total.sql", "+ 0", "+ 1")
    statuses = {node.id: node.status for node in project.build().nodes}
    assert statuses["model:big"] == ("built" if is_altered else "reused")
    assert project.rows("FROM total") == [(sum(range(3000000)) + 1,)]
