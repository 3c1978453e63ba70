"""Which files of its inputs each microbatch reads, so that its task is told of no others."""

from collections.abc import Callable, Sequence

from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.increments.cursors.schedule import Schedule, spanning
from headrace.increments.shards.inputs import DataFiles
from headrace.lake.format.objects import TableVersion
from headrace.write.data_files import FILE_COLUMN
from headrace.write.strategies.cursor_windows import Window

#: For the inputs of which a batch sees only its window, the files that may have such rows.
BatchFiles = dict[TableName, DataFiles]


def files_by_batch(
    session: Session, schedule: Schedule, stored: Callable[[TableName], TableVersion | None]
) -> list[BatchFiles]:
    """For each window of a planned schedule. `stored` gives an input's table, if it has one."""
    windows = [window for window in schedule.windows if window]
    found: list[BatchFiles] = [{} for _ in windows]
    for each in schedule.situation.cursor.inputs if windows[1:] else ():
        assert each.table
        if (values := schedule.filtered_by(each)) and (table := stored(each.table)):
            for batch, files in zip(found, _within(session, table, values, windows), strict=True):
                batch[each.table] = files
    return found


def _within(
    session: Session, table: TableVersion, values: Sequence[str], windows: list[Window]
) -> list[DataFiles]:
    """By the lowest and highest value in each file. A value may be any expression of a row."""
    files = session.lake.files(table)
    scan = session.scan_files(table.schema, files, FILE_COLUMN, table.partitioning)
    hull = spanning(windows)._replace(parts=())
    rows = " UNION ALL ".join(
        f"SELECT {FILE_COLUMN} AS file, {value} AS value FROM ({scan}) WHERE {hull.holds(value)}"
        for value in values
    )
    spans = "SELECT file, min(value) low, max(value) high, count(value) < count(*) has_null"
    lists = ", ".join(f"list(file) FILTER ({_meets(window)})" for window in windows)
    sql = f"SELECT {lists} FROM ({spans} FROM ({rows}) GROUP BY file)"
    by_batch = session.execute(sql)[0] if files else [()] * len(windows)
    places = {session.source(file): place for place, file in enumerate(files)}
    return [
        DataFiles(table.schema, tuple(files[n] for n in sorted(map(places.__getitem__, own or ()))))
        for own in by_batch
    ]


def _meets(window: Window) -> str:
    from_start = "true" if window.is_first else f"high >= {window.start}"
    return f"{from_start} OR has_null" if window.is_last else f"{from_start} AND low < {window.end}"
