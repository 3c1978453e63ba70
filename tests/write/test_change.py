"""Which files a change rewrites, and which rows end up together."""

import random

from headrace.pipeline.schema import Partition
from headrace.write import writes
from headrace.write.file_sizes import MAX_ROWS_MIXED_WITH_NEW

BY_GROUP = (Partition(column="g", transform="identity"),)


def append(session, table, start, stop, partitioning=(), **options):
    rows = session.describe(f"SELECT n, n % 3 AS g FROM range({start}, {stop}) t(n)")
    return writes.append(session, table, rows, "t", partitioning, **options)


def numbers(session, table):
    return [n for n, _ in session.execute(session.scan(table).sql)]


def test_only_the_file_that_loses_a_row_is_rewritten_and_takes_the_new_rows(session):
    before = append(session, append(session, None, 0, 5), 5, 10)
    after = append(session, before, 20, 22, replacing="n = 7")
    untouched, rewritten = session.lake.files(after)
    assert untouched == session.lake.files(before)[0] and rewritten.rows == 6
    assert numbers(session, after) == [0, 1, 2, 3, 4, 5, 6, 8, 9, 20, 21]


def test_many_old_rows_are_not_rewritten_each_time_that_the_newest_change(session):
    many = MAX_ROWS_MIXED_WITH_NEW + 1
    first = append(session, None, 0, many + 1)
    second = append(session, first, many, many + 2, replacing=f"n >= {many}")
    third = append(session, second, many + 1, many + 3, replacing=f"n > {many}")
    assert session.lake.files(third)[0] == session.lake.files(second)[0]
    assert numbers(session, third) == list(range(many + 3))


def test_old_rows_that_move_do_not_join_the_batch(session):
    table = append(session, append(session, None, 0, 6, batch="a"), 6, 7, BY_GROUP, batch="b")
    files = session.lake.files(table)
    assert [(file.batch, file.rows) for file in files] == [(None, 2)] * 3 + [("b", 1)]


def test_any_history_of_changes_keeps_the_right_rows(session):
    chance, table, expected = random.Random(4), None, []
    for _ in range(25):
        start, size, divisor = chance.randrange(30), chance.randrange(8), chance.randrange(1, 9)
        partitioning = chance.choice([(), BY_GROUP])
        replacing = f"nullif(n, 0) % {divisor} = 0"
        table = append(session, table, start, start + size, partitioning, replacing=replacing)
        expected = [n for n in expected if not n or n % divisor] + [*range(start, start + size)]
        if chance.random() < 0.3:
            table = writes.compact(session, table, "t")
        assert sorted(numbers(session, table)) == sorted(expected)
        assert all(len(file.partition) == len(partitioning) for file in session.lake.files(table))
