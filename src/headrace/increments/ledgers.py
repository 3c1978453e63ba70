"""The ledger of a row-wise model: the rows that its function gave for each distinct input row.

Input rows are known by a digest of their values. So it does not matter how the input came to be as
it is, or whether it has versions at all.

Rows that went into one call together form a *batch*, whose results all stand under its last row.
Its entries hold only while each of its rows is in the input as often as it was.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate

from headrace.core.names import quote
from headrace.engine import types
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.increments.changes import Batch, RowChange, difference, held, names
from headrace.increments.keys import Keys
from headrace.increments.patches import Patch, find_stale, write_patch
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Column, Columns, names_and_types
from headrace.write import writes
from headrace.write.unions import united

_ROW, _COPIES, _NUMBER = "__headrace_row", "__headrace_copies", "__headrace_number"
_BATCH, _POSITION = "__headrace_batch", "__headrace_position"
_FIRST, _LAST = "__headrace_first", "__headrace_last"
#: An input row's digest, how often the input holds it, the digest of the last row of its batch if
#: it is in one, and the number of the output row among those that it gives. An input row that gives
#: none has one entry, with no number.
_OWN = (
    Column(_ROW, "UUID"),
    Column(_COPIES, "BIGINT"),
    Column(_BATCH, "UUID"),
    Column(_NUMBER, "BIGINT"),
)


@dataclass(frozen=True)
class CallResult:
    #: The first column has the positions of the first and last row in the call that gave each.
    rows: Rows
    #: False if the function failed on the way. Nothing is then known of the rows after the last.
    is_complete: bool


#: Calls the function on rows. No batch may span one of the positions. The flag says that no call
#: has shown the function's columns yet.
Call = Callable[[Rows, list[int], bool], CallResult]


@dataclass(frozen=True)
class Posted:
    entries: TableVersion
    #: All of the model's rows.
    rows: Rows
    #: How they differ from those of the old ledger. None if there was none with these columns.
    change: RowChange | None


def post(
    session: Session,
    rows: Rows,
    old: TableVersion | None,
    spare: TableVersion | None,
    call: Call,
    subject: object,
) -> Posted:
    """The ledger for an input. The function gets the rows that neither `old` nor `spare` knows."""
    texts = ", ".join(f"{quote(column.name)}::VARCHAR" for column in rows.columns)
    digest = f"left(sha256([{texts}]::VARCHAR), 32)::UUID AS {_ROW}"
    given = _numbered(session, f"SELECT *, {digest} FROM {subquery(rows.sql)}")
    stored = session.scan(old) if old else None
    touched = held(session, _touched(given, stored))
    keys = Keys(_OWN[:1], touched.sql, touched.count)
    stale = old and find_stale(session, old, keys)

    known = []
    if old and stale:
        known.append(Rows(f"FROM ({stale.rows.sql}) WHERE {_BATCH} IS NULL", old.columns))
    if spare and (touched.count or not old):
        found = held(session, _reusable(session.scan(spare), _unknown(touched, known)))
        known += [Rows(found.sql, spare.columns)] if found.count or not old else []
    unseen = held(session, _unknown(touched, known))
    if unseen.count or not known:
        known.append(_called(session, Rows(given.sql, rows.columns), unseen, call, not known))
    session.execute(f"DROP TABLE {given.sql.removeprefix('FROM ')}")

    answers = _united(session, known, stored)
    fresh = Rows(
        f"SELECT answers.* REPLACE (touched.{_COPIES} AS {_COPIES}) FROM ({answers.sql}) answers "
        f"JOIN ({touched.sql}) touched USING ({_ROW}) WHERE touched.{_COPIES} > 0 "
        f"ORDER BY {_POSITION}, {_NUMBER}",
        answers.columns,
    )
    if not old or not stale:
        return _posted(session, writes.create(session, fresh, subject), None)
    if names_and_types(fresh.columns) != names_and_types(old.columns):
        others = Rows(keys.outside(session.scan(old).sql), old.columns)
        return _posted(
            session, writes.create(session, _united(session, [others, fresh]), subject), None
        )
    added, columns = held(session, fresh.sql), old.columns[len(_OWN) :]
    entries = write_patch(
        session, old, Patch(stale, [added.sql], RowChange(stale.rows, added)), None, subject
    )
    before, after = (
        [_rows(side.sql, columns)] if side.count else [] for side in (stale.rows, added)
    )
    return _posted(session, entries, difference(session, columns, before, after))


def united_ledgers(session: Session, parts: Sequence[TableVersion], subject: object) -> Posted:
    """One ledger of several that have no input row in common."""
    rows = _united(session, list(map(session.scan, parts)))
    return _posted(session, writes.create(session, rows, subject), None)


def _posted(session: Session, entries: TableVersion, change: RowChange | None) -> Posted:
    columns = entries.columns[len(_OWN) :]
    return Posted(entries, Rows(_rows(session.scan(entries).sql, columns), columns), change)


def _numbered(session: Session, sql: str) -> Batch:
    return held(session, f"SELECT *, row_number() OVER () AS {_POSITION} FROM ({sql})")


def _touched(given: Batch, old: Rows | None) -> str:
    """The rows of which the input holds another number than it did, and where it first has them.

    With them come the other rows of their batches.
    """
    first = f"min({_POSITION}) AS {_POSITION}"
    new = f"SELECT {_ROW}, count(*) AS {_COPIES}, {first} {given.sql} GROUP BY 1"
    if not old:
        return new
    before = f"SELECT {names(_OWN)} FROM ({old.sql}) WHERE coalesce({_NUMBER}, 1) = 1"
    return (
        f"WITH sides AS (SELECT {_ROW}, new.{_COPIES}, {_POSITION}, {_BATCH}, "
        f"new.{_COPIES} IS DISTINCT FROM old.{_COPIES} AS differs "
        f"FROM ({new}) new FULL JOIN ({before}) old USING ({_ROW})) "
        f"SELECT {_ROW}, {_COPIES}, {_POSITION} FROM sides "
        f"WHERE differs OR {_BATCH} IN (SELECT {_BATCH} FROM sides WHERE differs)"
    )


def _reusable(entries: Rows, wanted: str) -> str:
    """The entries for some rows, less those of batches that had others too."""
    broken = f"SELECT {_BATCH} FROM ({entries.sql}) ANTI JOIN ({wanted}) USING ({_ROW}, {_COPIES})"
    return (
        f"FROM ({entries.sql}) SEMI JOIN ({wanted}) USING ({_ROW}) "
        f"ANTI JOIN ({broken}) USING ({_BATCH})"
    )


def _unknown(touched: Batch, known: Sequence[Rows]) -> str:
    """The touched rows that the input holds, and for which there are no entries yet."""
    joins = "".join(f" ANTI JOIN ({each.sql}) USING ({_ROW})" for each in known)
    return f"FROM ({touched.sql}){joins} WHERE {_POSITION} IS NOT NULL"


def _called(session: Session, given: Rows, unseen: Batch, call: Call, is_first: bool) -> Rows:
    """The entries for new rows, from calling the function."""
    order = f"ORDER BY {_COPIES}, {_POSITION}"
    rows = (
        f"SELECT {names(given.columns)} {given.sql} JOIN ({unseen.sql}) USING ({_POSITION}) {order}"
    )
    sizes = session.execute(f"SELECT count(*) {unseen.sql} GROUP BY {_COPIES} ORDER BY {_COPIES}")
    reply = call(Rows(rows, given.columns), [*accumulate(size for (size,) in sizes)], is_first)
    span, *others = reply.rows.columns
    ends = f"{quote(span.name)}[1] AS {_FIRST}, {quote(span.name)}[2] AS {_LAST}"
    answers = _numbered(session, f"SELECT *, {ends} FROM ({reply.rows.sql})")
    columns = (*_OWN, *(others if answers.count or is_first else ()))
    called = f"SELECT {_ROW}, {_COPIES}, row_number() OVER ({order}) - 1 AS {_LAST} {unseen.sql}"
    batches = (
        f"SELECT unnest(range({_FIRST}, {_LAST} + 1)) AS {_LAST}, {_ROW} AS {_BATCH} "
        f"FROM (SELECT DISTINCT {_FIRST}, {_LAST} {answers.sql} WHERE {_FIRST} < {_LAST}) "
        f"JOIN ({called}) USING ({_LAST})"
    )
    number = f"row_number() OVER (PARTITION BY {_LAST} ORDER BY {_POSITION}) AS {_NUMBER}"
    reached = "true" if reply.is_complete else f"{_LAST} <= (SELECT max({_LAST}) {answers.sql})"
    return Rows(
        f"SELECT {names(columns)} FROM ({called}) LEFT JOIN ({batches}) USING ({_LAST}) "
        f"LEFT JOIN (SELECT *, {number} {answers.sql}) USING ({_LAST}) WHERE {reached}",
        columns,
    )


def _united(session: Session, parts: Sequence[Rows], beside: Rows | None = None) -> Rows:
    """The parts, in types that suit them all and the rows `beside` them."""
    sides = [beside, *parts] if beside else list(parts)
    kinds = Counter(
        name for name, _ in {each for s in sides for each in names_and_types(s.columns)}
    )
    disputed = {name for name, count in kinds.items() if count > 1}
    sides = [_without_guesses(session, side, disputed) for side in sides]
    if beside:
        sides[0] = Rows(f"FROM ({sides[0].sql}) LIMIT 0", sides[0].columns)
    return united(sides)


def _without_guesses(session: Session, rows: Rows, disputed: Collection[str]) -> Rows:
    """A column that holds only NULL has whatever type the function's library guessed."""
    guessed = {
        column.name
        for column in rows.columns
        if column.name in disputed
        and not session.execute(f"FROM ({rows.sql}) WHERE {quote(column.name)} NOTNULL LIMIT 1")
    }
    if not guessed:
        return rows
    nulls = ", ".join(f"NULL AS {quote(name)}" for name in guessed)
    columns = (Column(c.name, types.NULL) if c.name in guessed else c for c in rows.columns)
    return Rows(f"SELECT * REPLACE ({nulls}) FROM ({rows.sql})", tuple(columns))


def _rows(entries: str, columns: Columns) -> str:
    """The model's rows for some entries."""
    return (
        f"SELECT {names(columns)} FROM (SELECT *, unnest(range({_COPIES})) "
        f"FROM ({entries}) WHERE {_NUMBER} IS NOT NULL)"
    )
