"""Builds whose models are split as on a cluster. `test_ray.py` has those that need real nodes."""

import threading

import pytest

from headrace.increments.shards.tasks import ShardTask
from headrace.runner.ray import jobs
from tests.support.local_gateway import LocalGateway, split_everything


@pytest.fixture
def sent(monkeypatch):
    """Each job with its reply."""
    split_everything(monkeypatch)
    perform, found = LocalGateway.perform, []

    def noting(self, job, on_line):
        found.append((job, reply := perform(self, job, on_line)))
        return reply

    monkeypatch.setattr(LocalGateway, "perform", noting)
    return found


def numbers(start, end):
    return {f"in/{n}.csv": f"n\n{n}\n{n + 1}\n" for n in range(start, end, 2)}


def of_kind(sent, kind):
    return [(job, reply) for job, reply in sent if isinstance(job.operation, kind)]


def spare_files(project):
    return project.client.gc(grace="0s", dry_run=True).removed_files


def test_a_task_is_sent_only_its_own_files_and_the_functions(project, sent):
    files = {
        "functions/sql/twice.sql": "FUNCTION (arguments (n BIGINT), returns BIGINT);\nn * 2",
        "a.sql": "MODEL (partitioned_by [odd]);\nSELECT twice(n), n % 2 AS odd FROM 'in/*.csv'",
        "b.sql": "SELECT count(*) AS n, max(a.twice_n) AS most FROM a a(twice_n)",
    }
    project.write(numbers(0, 6) | files).build()
    assert project.rows("FROM b") == [(6, 10)] and list(project.types("a")) == ["twice(n)", "odd"]
    tasks = [job for job, _ in of_kind(sent, ShardTask)]
    names = [[name for each in job.inputs.files for name in each.sizes] for job in tasks[:3]]
    assert sorted(names) == [["in/0.csv"], ["in/2.csv"], ["in/4.csv"]]
    assert not any(job.manifests for job in tasks) and not spare_files(project)


def test_a_file_that_changes_between_tasks_is_not_read_in_two_versions(project, sent, monkeypatch):
    perform, one_by_one = LocalGateway.perform, threading.Lock()

    def changing(self, job, on_line):
        with one_by_one:
            reply = perform(self, job, on_line)
            if len(sent) == 1:
                project.write({f"in/{n}.csv": "n\n77\n" for n in (0, 2, 4)})
        return reply

    monkeypatch.setattr(LocalGateway, "perform", changing)
    project.write(numbers(0, 6) | {"a.sql": "FROM 'in/*.csv'"})
    assert "in/*.csv changed while a read it" in project.error()


def test_a_job_does_not_inherit_what_a_failed_one_has_read(project, sent, monkeypatch):
    monkeypatch.setattr(LocalGateway, "cpus", 0)  # One job at a time.
    files = {
        "note.txt": "x",
        "a.py": "@model()\ndef a(): raise ValueError(open('note.txt').read())",
        "b.py": "@model()\ndef b(): return [{'n': 1}]",
    }
    project.write(files).error()
    [(_, failure), (_, result)] = sent
    assert isinstance(failure, jobs.JobFailure)
    assert "note.txt" not in {each.read.name for own in result.observed.values() for each in own}


def test_audits_are_split_and_report_as_ever(project, sent, monkeypatch):
    monkeypatch.setattr(LocalGateway, "cpus", 4)
    model = "MODEL (columns (id (audits [unique])));\nSELECT 'id' || n AS id FROM 'in/*.csv'"
    project.write(numbers(0, 8) | {"a.sql": model}).build()
    assert not of_kind(sent, jobs.RunCheck) and not spare_files(project)
    project.write({"in/again.csv": "n\n0\n"})
    assert 'column "id" of public.a repeats 1 value' in project.error()


def test_unique_takes_a_bitmap_for_each_range_of_ordered_files(project, sent, monkeypatch):
    monkeypatch.setattr("headrace.checks.audits._MANY_ROWS", 0)
    model = "MODEL (columns (n (audits [unique])));\nFROM 'in/*.csv'"
    project.write(numbers(0, 6) | {"a.sql": model}).build()
    assert len(of_kind(sent, jobs.CheckUnique)) == 3 and not of_kind(sent, jobs.RunCheck)
    project.write({"in/2.csv": "n\n2\n4\n"})
    assert "n=4, occurrences=2" in project.error(cache=False)


def test_the_calls_of_a_failed_row_wise_model_are_not_made_again(project, sent):
    code = """
        @model(materialized="table", row_wise=True)
        def m(rows=Model("raw")):
            for n in rows["n"].to_pylist():
                if n == 99:
                    raise ValueError("no luck")
                print(n)
                yield [{"n": n}]
    """
    files = {"raw.sql": "FROM 'in/*.csv'", "m.py": code, "in/bad.csv": "n\n99\n"}
    assert "no luck" in project.write(numbers(0, 12) | files).error()
    project.write({"in/bad.csv": "n\n0\n"}).build()
    assert sorted(map(int, project.printed())) == [*range(12)]
    assert project.rows("SELECT count(*), sum(n) FROM m") == [(13, 66)]


def test_a_shard_of_a_row_wise_model_may_give_no_rows(project, sent):
    code = """
        @model(materialized="table", row_wise=True)
        def m(rows=Model("raw")):
            return [{"n": n} for n in rows["n"].to_pylist() if n == 5]
    """
    project.write(numbers(0, 12) | {"raw.sql": "FROM 'in/*.csv'", "m.py": code}).build()
    assert project.rows("FROM m") == [(5,)] and len(of_kind(sent, jobs.CallRowWise)) > 1
    project.edit("m.py", "== 5", "== 55")
    assert "It returned no columns" in project.error()


def test_a_microbatch_is_sent_only_its_own_files(project, sent):
    options = "materialized incremental, incremental_strategy delete_insert, cursor n"
    model = f"MODEL ({options}, cursor_type integer, incremental_mode microbatch, batch_size 2);\n"
    files = {
        "raw.sql": "FROM 'in/*.csv'",
        "t.sql": model + "SELECT n + 10 AS n FROM raw",
        "v.sql": "MODEL (materialized view);\nFROM raw",
        "u.sql": "SELECT count(*) AS n FROM v, t",  # The nodes must have all of `raw` again.
    }

    def rows_sent(inputs):
        sent.clear()
        project.write(inputs).build()
        expected = project.rows("SELECT n + 10 FROM raw ORDER BY 1")
        assert project.rows("FROM t ORDER BY n") == expected
        assert project.rows("FROM u") == [(len(expected) ** 2,)]
        batches = [job for job, _ in of_kind(sent, jobs.MaterializeBatch)]
        assert not any(job.manifests for job in batches)
        return sorted(own.rows for job in batches for own in job.operation.files.values())

    assert rows_sent(numbers(0, 4) | files | {"in/4.csv": "n\n4\n\n"}) == [2, 2, 2]
    assert rows_sent(numbers(6, 10)) == [4, 4]  # The new rows are in one file.


@pytest.mark.parametrize("strategy", ["delete_insert", "append", "merge, unique_key [id]"])
def test_the_table_takes_over_the_files_of_microbatches(project, sent, strategy):
    options = "materialized incremental, cursor n, cursor_type integer, batch_size 2"
    model = f"MODEL ({options}, incremental_mode microbatch, incremental_strategy {strategy});\n"
    project.write({"raw.sql": "FROM 'in/*.csv'", "t.sql": model + "SELECT n, n % 9 AS id FROM raw"})

    def is_taken_over(end):
        sent.clear()
        project.write(numbers(0, end)).build()
        replies = [reply for _, reply in of_kind(sent, jobs.MaterializeBatch)]
        paths = [file.path for reply in replies for each in reply.manifests for file in each.files]
        assert len(paths) > 1
        return all((project.root / ".headrace" / path).exists() for path in paths)

    assert is_taken_over(4) and is_taken_over(8)
    assert is_taken_over(12) == ("merge" not in strategy)  # Its keys come again.
    lowest = 3 if "merge" in strategy else 0
    assert project.rows("FROM t ORDER BY n") == [(n, n % 9) for n in range(lowest, 12)]
    project.edit("t.sql", "n % 9", "n")
    assert is_taken_over(12)  # Each of its keys comes again.
    assert project.rows("FROM t ORDER BY n") == [(n, n) for n in range(12)]
    project.edit("t.sql", "n AS id", "n + 1 AS id")
    assert is_taken_over(12) == ("merge" not in strategy)  # It keeps the key that has not.
    kept = [(0, 0)] * ("merge" in strategy)
    assert project.rows("FROM t ORDER BY ALL") == kept + [(n, n + 1) for n in range(12)]
