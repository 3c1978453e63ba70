"""The import command's options, and Bauplan's calls for importing."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace
from headrace.cli.display import file_progress
from headrace.core.results import ImportProgress


@pytest.fixture
def files(folder):
    pq.write_table(pa.table({"id": [1, 2], "shop": ["a", "b"]}), folder.root / "a.parquet")
    pq.write_table(pa.table({"id": [3], "tax": [0.5]}), folder.root / "b.parquet")
    return str(folder.root / "*.parquet")


def test_create_table_and_import_data(folder, files):
    client, where = folder.client, {"branch": "dev", "namespace": "raw"}
    table = client.create_table("t", files, partitioned_by="bucket(2, id), tax", **where)
    assert (table.fqn, table.rows, table.partitioned_by) == ("raw.t", 0, ("bucket(2, id)", "tax"))
    assert [column.name for column in table.columns] == ["id", "shop", "tax"]
    for duplicates, rows in [(False, 3), (False, 3), (True, 6)]:
        state = client.import_data(table, files, import_duplicate_files=duplicates, **where)
        assert (state.job_status, state.error) == ("SUCCESS", None)
        assert len(folder.rows("FROM raw.t", ref="dev")) == rows
    with pytest.raises(headrace.ExistsError, match="replace=True"):
        client.create_table("t", files, **where)
    assert client.create_table("t", files, replace=True, **where).rows == 0
    assert client.import_data("t", files, **where).result.rows == 3
    assert folder.tables() == []


def test_import_data_tells_a_failure_by_its_state(folder, files):
    folder.client.create_table("t", folder.root / "a.parquet")
    for pattern, cause in [
        (files, 'b.parquet: The table has no column "tax"'),
        (folder.root / "no.csv", "No data file"),
    ]:
        state = folder.client.import_data("t", pattern)
        assert state.job_status == "FAILED" and cause in state.error
    assert folder.rows("FROM t") == []
    with pytest.raises(headrace.NotFoundError):
        folder.client.import_data("other", files)


@pytest.mark.parametrize("argument", ["continue_on_error", "best_effort", "detach", "priority"])
def test_an_argument_that_cannot_be_met_is_named(folder, files, argument):
    with pytest.raises(headrace.ProjectError, match=argument):
        folder.client.import_data("t", files, **{argument: True})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"partitioned_by": "weekly(id)"}, "not a partition transform"),
        ({"partitioned_by": "shap"}, 'Did you mean "shop"'),
        ({"partitioned_by": "day(id)"}, "Cannot partition"),
        ({"partitioned_by": "id", "mode": "append"}, "partitioned by shop"),
        ({"memory_limit": "lots"}, "(?i)memory"),
    ],
)
def test_a_wrong_option_is_explained(folder, files, options, cause):
    folder.client.import_files("t", files, partitioned_by=["shop"])
    with pytest.raises(headrace.HeadraceError, match=cause):
        folder.client.import_files("t", files, **{"mode": "replace", **options})


def test_the_command_says_what_it_skipped(folder, files):
    options = ("--mode", "append", "--partitioned-by", "shop", "--memory-limit", "200MB")
    assert folder.json("import", "t", files, *options)["rows"] == 3
    done = folder.run("import", "t", files, *options)
    assert "Nothing to import" in done.stdout and "--import-duplicate-files" in done.stderr


def test_progress_shows_only_after_a_while(monkeypatch, capsys):
    event = ImportProgress("reading", 1, 3, 1_500_000, 4_000_000)
    for quiet, text in [(1e9, ""), (0, "Reading: 1 of 3 files, 1.5 of 4.0 MB\n")]:
        monkeypatch.setattr(file_progress, "_QUIET_SECONDS", quiet)
        file_progress.FileProgressDisplay()(event)
        assert capsys.readouterr() == ("", text)
