"""Rows that are only copied keep their order, also when there are enough for several threads."""

NUMBERS = list(range(400_000, 0, -1))
MODELS = """
from headrace import Model, model

@model(materialized="table")
def returned(rows=Model("seeded")):
    return rows

@model(materialized="table", row_wise=True)
def row_by_row(rows=Model("seeded")):
    return rows
"""


def test_seeds_imports_and_python_results_keep_their_order(project):
    csv = "n\n" + "".join(f"{n}\n" for n in NUMBERS)
    lines = "".join(f'{{"n": {n}}}\n' for n in NUMBERS)
    project.write({"seeds/seeded.csv": csv, "rows.jsonl": lines, "models/a.py": MODELS}).build()
    project.client.import_files("from_csv", project.root / "seeds/seeded.csv")
    project.client.import_files("from_lines", project.root / "rows.jsonl")
    for table in ("seeded", "returned", "row_by_row", "from_csv", "from_lines"):
        is_in_order = project.client.query(f"FROM {table}")["n"].to_pylist() == NUMBERS
        assert is_in_order, table
