"""The ledger of a row-wise model: the rows that its function gave for each distinct input row.

Input rows are known by a digest of their values. So it does not matter how the input came to be as
it is, or whether it has versions at all.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from headrace.core.names import quote
from headrace.engine import types
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.increments.changes import Batch, Change, difference, held, names
from headrace.increments.keys import Keys
from headrace.increments.patches import Patch, find_stale, write_patch
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Column, Columns, names_and_types
from headrace.write import writes
from headrace.write.unions import united

_ROW, _COPIES, _NUMBER = "__headrace_row", "__headrace_copies", "__headrace_number"
_POSITION = "__headrace_position"
#: An input row's digest, how often the input holds it, and the number of the output row among
#: those that it gives. An input row that gives none has one entry, with no number.
_OWN = (Column(_ROW, "UUID"), Column(_COPIES, "BIGINT"), Column(_NUMBER, "BIGINT"))


@dataclass(frozen=True)
class Answer:
    #: The first column is the position of the input row that gave each.
    rows: Rows
    #: False if the function failed on the way. Nothing is then known of the rows after the last.
    is_complete: bool


#: Calls the function on rows. The flag says that no call has shown its columns yet.
Call = Callable[[Rows, bool], Answer]


@dataclass(frozen=True)
class Posted:
    entries: TableVersion
    #: All of the model's rows.
    rows: Rows
    #: How they differ from those of the old ledger. None if there was none with these columns.
    change: Change | None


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

    known = [Rows(stale.rows.sql, old.columns)] if old and stale else []
    if spare and (touched.count or not old):
        wanted = _unknown(touched, known)
        found = held(
            session, f"FROM ({session.scan(spare).sql}) SEMI JOIN ({wanted}) USING ({_ROW})"
        )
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
        session, old, Patch(stale, [added.sql], Change(stale.rows, added)), None, subject
    )
    before, after = (
        [_rows(side.sql, columns)] if side.count else [] for side in (stale.rows, added)
    )
    return _posted(session, entries, difference(session, columns, before, after))


def _posted(session: Session, entries: TableVersion, change: Change | None) -> Posted:
    columns = entries.columns[len(_OWN) :]
    return Posted(entries, Rows(_rows(session.scan(entries).sql, columns), columns), change)


def _numbered(session: Session, sql: str) -> Batch:
    return held(session, f"SELECT *, row_number() OVER () AS {_POSITION} FROM ({sql})")


def _touched(given: Batch, old: Rows | None) -> str:
    """The rows of which the input holds another number than it did, and where it first has them."""
    first = f"min({_POSITION}) AS {_POSITION}"
    new = f"SELECT {_ROW}, count(*) AS {_COPIES}, {first} {given.sql} GROUP BY 1"
    if not old:
        return new
    before = f"SELECT {_ROW}, {_COPIES} FROM ({old.sql}) WHERE coalesce({_NUMBER}, 1) = 1"
    return (
        f"SELECT {_ROW}, new.{_COPIES}, {_POSITION} FROM ({new}) new FULL JOIN ({before}) old "
        f"USING ({_ROW}) WHERE new.{_COPIES} IS DISTINCT FROM old.{_COPIES}"
    )


def _unknown(touched: Batch, known: Sequence[Rows]) -> str:
    """The touched rows that the input holds, and for which there are no entries yet."""
    joins = "".join(f" ANTI JOIN ({each.sql}) USING ({_ROW})" for each in known)
    return f"SELECT {_ROW}, {_POSITION} FROM ({touched.sql}){joins} WHERE {_POSITION} IS NOT NULL"


def _called(session: Session, given: Rows, unseen: Batch, call: Call, is_first: bool) -> Rows:
    """The entries for new rows, from calling the function."""
    rows = (
        f"SELECT {names(given.columns)} {given.sql} "
        f"SEMI JOIN ({unseen.sql}) USING ({_POSITION}) ORDER BY {_POSITION}"
    )
    reply = call(Rows(rows, given.columns), is_first)
    answer = reply.rows
    answers, origin = _numbered(session, answer.sql), quote(answer.columns[0].name)
    columns = answer.columns[1:] if answers.count or is_first else ()
    number = f"row_number() OVER (PARTITION BY {origin} ORDER BY {_POSITION}) AS {_NUMBER}"
    position = f"row_number() OVER (ORDER BY {_POSITION}) - 1 AS {origin}"
    reached = "true" if reply.is_complete else f"{origin} <= (SELECT max({origin}) {answers.sql})"
    return Rows(
        f"SELECT {names((*_OWN, *columns))} "
        f"FROM (SELECT {_ROW}, 0::BIGINT AS {_COPIES}, {position} {unseen.sql}) "
        f"LEFT JOIN (SELECT *, {number} {answers.sql}) USING ({origin}) WHERE {reached}",
        (*_OWN, *columns),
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
