"""Files on S3 are skipped by their statistics, and no query loses a row by it."""

import os
import random

import pytest

import headrace
from headrace.engine.mounting import file_skipping

SEEDS = int(os.environ.get("SKIPPING_SEEDS", 1))
TIMES = [
    *("-infinity", "0044-03-15 (BC) 12:00:00", "0001-01-01 00:00:00", "1582-10-10 00:00:00"),
    *("1969-12-31 23:59:59.999999", "2026-03-29 01:30:00", "2026-10-25 01:30:00"),
    *("2026-10-25 01:30:00.5", "2026-10-25 01:30:00.05", "10000-01-01 00:00:00", "infinity"),
]
#: Values of each type, awkward for a bound that is kept as text.
VALUES = {
    "VARCHAR": [
        *("", " ", "NULL", "007", "7", "a", "A", "a ", "a/b", "a'b", "a\\b", "a\0b", "a\n", "é"),
        *("\x7f", "z" * 100, "z" * 300 + "a", "z" * 300 + "b", "y" + "\U0010ffff" * 80),
    ],
    "INTEGER": ["-2147483648", "-10", "-9", "0", "9", "10", "100"],
    "BIGINT": ["-9223372036854775808", "-1", "2", "10", "9223372036854775807"],
    "DOUBLE": ["nan", "-inf", "-0.0", "0.0", "1.5", "inf"],
    "DATE": [time.rpartition(" ")[0] or time for time in TIMES],
    "TIMESTAMP": TIMES,
    "TIMESTAMPTZ": [f"{time}+00" if " " in time else time for time in TIMES],
}
MODEL = "-- headrace: materialization_strategy=APPEND\n"


def value(rng, kind):
    text = rng.choice([None, *VALUES[kind]])
    return f"NULL::{kind}" if text is None else f"decode(unhex('{text.encode().hex()}'))::{kind}"


def rows(rng, kind, count, more):
    """Few values of `k`, or one, as a column whose files differ is the one to skip by."""
    keys = [value(rng, kind) for _ in range(count)]
    return " UNION ALL ".join(
        f"SELECT {rng.randrange(10**6)}::DOUBLE n, {key} k{more}" for key in keys
    )


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_filter_finds_the_same_rows_as_in_a_folder(project, s3, tmp_path, monkeypatch, seed):
    rng, skipped, grouped = random.Random(seed), set(), file_skipping.grouped
    monkeypatch.setattr(file_skipping, "_MOST_GROUPS", rng.choice([32, 3]))

    def noting(schema, *rest):
        groups = grouped(schema, *rest)
        skipped.update(condition for _, condition in groups if condition != "true")
        return groups

    monkeypatch.setattr(file_skipping, "grouped", noting)
    zone = rng.choice(["Europe/London", "Asia/Kolkata", "America/St_Johns"])
    project.edit("headrace.toml", "name", f'timezone = "{zone}"\nname')
    kinds = ["VARCHAR", rng.choice(list(VALUES)[1:])]
    for turn in range(5):
        more = f", DATE '2026-01-0{turn}' added" if turn else ""
        for kind in kinds:
            split = f"-- headrace: partitioned_by=k\n{rows(rng, kind, 2, more)}"
            project.write({f"one_{kind}.sql": MODEL + rows(rng, kind, 1 + (kind == "DATE"), more)})
            project.write({f"split_{kind}.sql": MODEL + split} if kind != "DOUBLE" else {})
        project.build()
    project.client.copy_lake(tmp_path / "far", s3.url)
    far = headrace.Client(project.root, lake=tmp_path / "far")
    for table in project.tables():
        kind = table.rpartition("_")[2]
        filters = ["true", "k IS NULL", "added IS NULL", "added >= '2026-01-02'"]
        filters += [f"k {sign} {value(rng, kind)}" for sign in ("=", "<=", ">", "IS DISTINCT FROM")]
        selects = (f"SELECT {i}, n FROM {table} WHERE {each}" for i, each in enumerate(filters))
        sql = f"FROM ({' UNION ALL '.join(selects)}) ORDER BY ALL"
        assert far.query(sql) == project.client.query(sql), sql
    assert skipped or seed, "Some seeds skip nothing, but the one that always runs must."
