"""The rows of a model that come of new input rows, though they look like rows that it gave before.

That happens when an input loses a row and gains another, as an export or a rolling window does.
"""

import os
from contextlib import suppress
from typing import NamedTuple

from headrace.core.names import TableName, quote
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.increments.changes import difference, held
from headrace.increments.cursors.spans import shares, where
from headrace.increments.inputs import listed, scan_of, spelled, whole_scan
from headrace.increments.state import Baseline, Files, size_of
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.code import Query
from headrace.pipeline.schema import Columns, names_and_types
from headrace.sql.expansion import Definitions, expand
from headrace.sql.reads import FileScan, SourceRead, showing
from headrace.sql.reasons import RunWhole
from headrace.sql.splitting import Splitter


class Turnover(NamedTuple):
    """SELECTs of an input's rows that came and went. A corrected row is in neither."""

    came: str
    #: None if they cannot be read any more.
    went: str | None
    is_total: bool


def has_only_new_rows(session: Session, baseline: Baseline) -> bool:
    """Whether the model's one input was replaced by rows that are all new."""
    if not baseline.has_same_code or len(baseline.after) != 1:
        return False
    [(name, new)] = baseline.after.items()
    old = baseline.before.get(name)
    if isinstance(old, Files) and isinstance(new, Files):
        return len(_new_files(old, new)) == len(new.stamps)
    if not isinstance(old, TableVersion) or not isinstance(new, TableVersion):
        return False
    if not set(old.manifests).isdisjoint(new.manifests):
        return False
    turnover = _of_table(session, old, new)
    return bool(turnover and turnover.is_total)


def lookalikes(
    session: Session, baseline: Baseline, query: Query, definitions: Definitions, unseen: Rows
) -> str | None:
    """A SELECT of those that `unseen` lacks, if the query works row by row on its largest input."""
    if not baseline.has_same_code or baseline.before.keys() != baseline.after.keys():
        return None

    def source(read: SourceRead) -> TableVersion | Files | None:
        if isinstance(read.source, FileScan):
            return listed(read.source, baseline.after)
        return baseline.after.get(read.source)

    with suppress(RunWhole, QueryError, RecursionError):
        expansion = expand(session, query, definitions)
        sizes = {read: size_of(each) for read in expansion.reads if (each := source(read))}
        own = max(sizes, key=sizes.__getitem__, default=None)
        if not own or not (turnover := _of_read(session, baseline, own)):
            return None
        for function in expansion.functions:
            session.mount(function)
        now = {read: session.describe(_whole(session, baseline, read)) for read in expansion.reads}
        splitter = Splitter(session, expansion, {read: rows.columns for read, rows in now.items()})
        is_alike = names_and_types(splitter.columns) == names_and_types(unseen.columns)
        if not is_alike or ((ending := splitter.ending()) and ending.limit):
            return None
        part, shown = splitter.by_rows([own]).parts[own], {r: x.sql for r, x in now.items()}
        came = showing(part, shown | {own: turnover.came})
        found = difference(session, unseen.columns, [unseen.sql], [came]).added.sql
        if turnover.went:
            went = showing(part, shown | {own: turnover.went})
            found = held(session, f"({found}) INTERSECT ALL ({went})").sql
        return found
    return None


def _whole(session: Session, baseline: Baseline, read: SourceRead) -> str:
    if isinstance(read.source, FileScan):
        return whole_scan(session, read.source)
    table = baseline.after.get(read.source)
    if isinstance(table, TableVersion):
        return session.scan(table).sql
    return f"FROM {session.mount(read.source)}"


def _of_read(session: Session, baseline: Baseline, read: SourceRead) -> Turnover | None:
    if isinstance(read.source, TableName):
        old, new = baseline.before[read.source], baseline.after[read.source]
        if isinstance(old, TableVersion) and isinstance(new, TableVersion):
            return _of_table(session, old, new)
        return None
    scan = read.source
    before, after = (listed(scan, state) for state in (baseline.before, baseline.after))
    if before.stamps.items() <= after.stamps.items():
        return None
    root = session.lake.project_folder(scan.folder) if scan.folder else session.root
    came = {os.path.normpath(os.path.join(root, name)) for name in _new_files(before, after)}
    paths = [path for path in spelled(session, scan) if os.path.abspath(path) in came]
    columns = session.describe(whole_scan(session, scan)).columns
    return Turnover(scan_of(session, scan, columns, paths), None, False) if paths else None


def _new_files(old: Files, new: Files) -> list[str]:
    """Those with new paths, less those that may be old files under another name."""

    def content(stamp: tuple[int, str]) -> str:
        return stamp[1].partition("/")[2]

    gone: dict[int, set[str]] = {}
    for path in old.stamps.keys() - new.stamps.keys():
        gone.setdefault(old.stamps[path][0], set()).add(content(old.stamps[path]))

    def may_be_old(stamp: tuple[int, str]) -> bool:
        same_size = gone.get(stamp[0], set())
        return bool(same_size & {"", content(stamp)} if content(stamp) else same_size)

    return [p for p, stamp in new.stamps.items() if p not in old.stamps and not may_be_old(stamp)]


def _of_table(session: Session, old: TableVersion, new: TableVersion) -> Turnover | None:
    columns = new.columns
    is_comparable = names_and_types(old.columns) == names_and_types(columns)
    if not (old.rows and new.rows and is_comparable) or set(old.manifests) <= set(new.manifests):
        return None
    if not session.lake.is_whole(old):
        return None
    before, after = (session.scan(table).sql for table in (old, new))
    change = difference(session, columns, [before], [after])
    if not (change.removed.count and change.added.count):
        return None
    is_replaced = change.removed.count == old.rows
    if is_replaced and not new.fingerprint:
        return Turnover(after, before, True)
    key = _key(session, columns, before, after)
    is_new = f"NOT {shares(key, change.removed.sql)}"
    if is_replaced and new.fingerprint:  # A clock or an edit may have changed each of its rows.
        if new.fingerprint.volatility:
            return None
        is_new = f"{key} > (SELECT max({key}) FROM ({before}))"
    came = held(session, where(change.added.sql, is_new))
    went = where(change.removed.sql, f"NOT {shares(key, change.added.sql)}")
    return Turnover(came.sql, went, is_replaced and came.count == new.rows)


def _key(session: Session, columns: Columns, *versions: str) -> str:
    """The first column that tells the rows of each version apart, or else the first."""
    quoted = [quote(column.name) for column in columns]
    distinct = (
        name
        for name in quoted
        if all(
            session.execute(f"SELECT count(DISTINCT {name}) = count(*) FROM ({rows})")[0][0]
            for rows in versions
        )
    )
    return next(distinct, quoted[0])
