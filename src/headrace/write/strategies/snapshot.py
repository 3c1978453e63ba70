"""Type 2 snapshots: every version of each key, with the time in which it held.

Each key's latest version, its new observations and its disappearances are events in one sequence.
Those that change nothing are dropped, and each of the rest lasts until the next.
"""

from collections.abc import Sequence

from headrace.core.errors import DataError
from headrace.core.names import fold, literal, quote
from headrace.engine import types
from headrace.engine.conversion.casts import cast_column
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Column, Columns, Partition, by_name
from headrace.pipeline.updates import History
from headrace.write import writes
from headrace.write.change import OLD
from headrace.write.keys import column_list, has_key_in, named_columns, refuse_repeats, same_key
from headrace.write.schema_change import reconciled
from headrace.write.schemas import aligned, new_schema


def history_columns(spec: History, columns: Columns, subject: object) -> Columns:
    """The model's columns and the two validity columns. Raises if an option names no column."""
    named_columns(subject, columns, spec.unique_key, "unique_key")
    named_columns(subject, columns, spec.check_columns or (), "check_columns")
    times = _time_columns(spec, columns, subject)
    for name in (spec.valid_from, spec.valid_to):
        if fold(name) in by_name(columns):
            raise DataError(
                f'{subject} has a column "{name}", which a snapshot adds itself. Rename it, or set '
                "valid_from_column and valid_to_column."
            )
    kinds = {column.type for column in times}
    uses_clock = spec.initial == "execution_time" or not (
        spec.observed_at or (spec.updated_at and not spec.hard_deletes)
    )
    kind = types.TIMESTAMPTZ if kinds & types.INSTANTS else "TIMESTAMP"
    if any(each.endswith("_NS") for each in kinds):
        kind = "TIMESTAMPTZ_NS" if kinds & types.INSTANTS else "TIMESTAMP_NS"
    if len(kinds) == 1 and not uses_clock and kinds != {"VARCHAR"}:
        [kind] = kinds
    return (*columns, Column(spec.valid_from, kind), Column(spec.valid_to, kind))


def _time_columns(spec: History, columns: Columns, subject: object) -> list[Column]:
    found = []
    for option, name in (("updated_at", spec.updated_at), ("observed_at", spec.observed_at)):
        for column in named_columns(subject, columns, [name] if name else [], option):
            if not column.type.startswith(("DATE", "TIMESTAMP", "VARCHAR")):
                raise DataError(f'{option}: "{name}" is {column.type}. Cast it to TIMESTAMP.')
            found.append(column)
    return found


def record_history(
    session: Session,
    table: TableVersion | None,
    rows: Rows,
    spec: History,
    subject: object,
    partitioning: Sequence[Partition],
) -> TableVersion:
    """The snapshot table after observing these rows. They are read often, so pass a work table."""
    columns = history_columns(spec, rows.columns, subject)
    _check_rows(session, rows, spec, subject)
    if table:
        validity = named_columns(
            subject, table.columns, [spec.valid_from, spec.valid_to], "snapshot"
        )
        table = reconciled(
            session, table, (*rows.columns, *validity), spec.on_schema_change, subject
        )
    else:
        table = TableVersion(new_schema(columns), partitioning=tuple(partitioning))
    [(now,)] = session.execute("SELECT now()::VARCHAR")
    key = named_columns(subject, table.columns, spec.unique_key, "unique_key")
    checked = spec.check_columns or [
        c.name for c in rows.columns if fold(c.name) != fold(spec.observed_at or "")
    ]
    events = _Events(spec, table.columns, key, checked, f"{literal(now)}::TIMESTAMPTZ")
    versions = session.materialize(
        events.versions(session.scan(table).sql, aligned(rows, table.schema).sql)
    )
    is_open = f"{has_key_in(session, key, versions.sql)} AND {OLD}.{quote(spec.valid_to)} IS NULL"
    return writes.append(session, table, versions, subject, partitioning, replacing=is_open)


def _check_rows(session: Session, rows: Rows, spec: History, subject: object) -> None:
    apart = spec.updated_at if spec.changes else spec.observed_at
    names = [*spec.unique_key, *([apart] if apart else [])]
    refuse_repeats(session, rows, named_columns(subject, rows.columns, names, "unique_key"))
    for column in _time_columns(spec, rows.columns, subject):
        if session.execute(f"FROM {subquery(rows.sql)} WHERE {quote(column.name)} IS NULL LIMIT 1"):
            raise DataError(f'Column "{column.name}" is NULL in a row, which then has no time.')


class _Events:
    """Builds the SQL. `__seen` orders a key's events, and `__gone` says that the key is absent."""

    def __init__(
        self, spec: History, columns: Columns, key: list[Column], checked: Sequence[str], now: str
    ) -> None:
        self._spec, self._columns, self._key, self._checked = spec, columns, key, checked
        self._type = by_name(columns)[fold(spec.valid_from)].type
        self._now = f"{now}::{self._type}"
        self._from, self._to = quote(spec.valid_from), quote(spec.valid_to)
        self._order = f"PARTITION BY {column_list(key)} ORDER BY __seen, __stored DESC"

    def versions(self, table: str, new: str) -> str:
        """The versions to write: open ones that now end, and new ones."""
        values = (
            {self._from: f"if(__stored, {self._from}, __start)", self._to: "__end"}.get(name, name)
            + f" AS {name}"
            for name in (quote(column.name) for column in self._columns)
        )
        return f"""
            WITH new AS (SELECT *, {self._seen()} AS __seen FROM {subquery(new)}),
            latest AS ({self._latest(table)}),
            present AS (
                SELECT *, true AS __stored, {self._to} IS NOT NULL AS __gone FROM latest
                UNION ALL BY NAME
                SELECT new.*, false AS __stored, false AS __gone FROM new ANTI JOIN latest
                ON {same_key(self._key, "new", "latest")} AND new.__seen <= latest.__seen
            ),
            events AS (FROM present {self._disappearances()}),
            changes AS (
                SELECT *, {self._time()} AS __time FROM events
                WINDOW past AS ({self._order} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
                    sequence AS ({self._order})
                QUALIFY __stored OR __gone OR coalesce(lag(__gone) OVER sequence, true)
                    OR {self._differs()}
            ),
            starts AS (
                SELECT *, max(__time) OVER ({self._order} ROWS UNBOUNDED PRECEDING) AS __start
                FROM changes),
            spans AS (SELECT *, lead(__start) OVER ({self._order}) AS __end FROM starts)
            SELECT {", ".join(values)} FROM spans
            WHERE NOT __gone AND (NOT __stored OR __end IS NOT NULL)
            ORDER BY {column_list(self._key)}, __seen
        """

    def _column(self, name: str | None) -> str:
        return cast_column(by_name(self._columns)[fold(name)], self._type) if name else self._now

    def _seen(self) -> str:
        return self._column(self._spec.updated_at if self._spec.changes else self._spec.observed_at)

    def _latest(self, table: str) -> str:
        """Each key's last version. Observations up to its `__seen` are already accounted for."""
        is_full_extract = self._spec.observed_at and not self._spec.changes
        seen = (
            f"greatest({self._seen()}, {self._to})"
            if is_full_extract
            else f"'-infinity'::{self._type}"
        )
        newest = f"PARTITION BY {column_list(self._key)} "
        newest += f"ORDER BY {self._to} DESC NULLS FIRST, {self._from} DESC"
        return f"SELECT *, {seen} AS __seen FROM ({table}) QUALIFY row_number() OVER ({newest}) = 1"

    def _disappearances(self) -> str:
        """Hard deletes: a key ends at the first full extract that no longer has it."""
        if not self._spec.hard_deletes:
            return ""
        extracts = (
            "SELECT DISTINCT __seen AS __at FROM new"
            if self._spec.observed_at
            else f"SELECT {self._now} AS __at"
        )
        return f"""
            UNION ALL BY NAME
            SELECT {column_list(self._key)}, __at AS __seen, false AS __stored, true AS __gone
            FROM (SELECT *, lead(__seen) OVER ({self._order}) AS __next FROM present)
            ASOF JOIN ({extracts}) ON __seen < __at
            WHERE NOT __gone AND __next IS DISTINCT FROM __at
        """

    def _differs(self) -> str:
        if self._spec.updated_at:
            updated = self._column(self._spec.updated_at)
            return f"coalesce({updated} > max({updated}) OVER past, true)"
        checked = f"row({', '.join(map(quote, self._checked))})"
        return f"{checked} IS DISTINCT FROM lag({checked}) OVER sequence"

    def _time(self) -> str:
        """When an event takes effect. A key that comes back does so no earlier than it went."""
        spec = self._spec
        usual = self._column(spec.updated_at) if spec.updated_at else "__seen"
        initial = {"observed_at": self._column(spec.observed_at), "execution_time": self._now}
        went = f"lag(if(__stored, {self._to}, __seen)) OVER sequence"
        return f"""CASE
            WHEN __stored THEN coalesce({self._to}, {self._from})
            WHEN __gone THEN __seen
            WHEN lag(__gone) OVER sequence IS NULL THEN {initial.get(spec.initial or "", usual)}
            WHEN lag(__gone) OVER sequence AND {usual} < {went} THEN __seen
            ELSE {usual} END"""
