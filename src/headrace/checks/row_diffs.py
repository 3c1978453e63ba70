"""How the rows of two versions of a table differ."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from headrace.core.errors import DataError, listed
from headrace.core.names import fold, literal, quote
from headrace.core.results import Preview
from headrace.engine import types
from headrace.engine.conversion.casts import always_fits
from headrace.engine.previews import preview
from headrace.engine.rows import Rows, selected, subquery
from headrace.engine.session import Session
from headrace.engine.types import INTEGERS
from headrace.lake.format.objects import TableVersion
from headrace.lake.manifests import files_beyond
from headrace.pipeline.differences import RowChanges
from headrace.pipeline.schema import Column, by_name
from headrace.write.keys import column_list, named_columns, same_key

_FRACTIONS = {"FLOAT": "float", "DOUBLE": "float", "DECIMAL": "decimal"}


class DiffOptions(Struct, frozen=True):
    """How to compare. A model's options give the defaults."""

    key: Sequence[str] = ()
    #: Whether the user named the key, so that one which cannot serve is an error.
    insists: bool = False
    excluded: Sequence[str] = ()
    #: `by_column` and `by_type`, each with `absolute` and `relative` limits.
    tolerances: Mapping[str, Any] = {}
    samples: int = 10


def unshared_rows(session: Session, old: TableVersion, new: TableVersion) -> tuple[Rows, Rows]:
    """Each side's rows, less the files that both have, where those give both the same rows."""
    ids = [{fold(column.name): n for n, column in side.schema.fields} for side in (old, new)]
    if any(ids[0][name] != ids[1][name] for name in ids[0].keys() & ids[1].keys()):
        return session.scan(old), session.scan(new)

    def beyond(own: TableVersion, other: TableVersion) -> Rows:
        files = files_beyond(session.lake.store, own.manifests, other.manifests)
        return Rows(session.scan_files(own.schema, files), own.columns)

    return beyond(old, new), beyond(new, old)


def row_changes(
    session: Session, subject: object, old: Rows, new: Rows, rules: DiffOptions
) -> RowChanges | None:
    """Compare rows in the columns that both sides have. None if they share no column."""
    theirs = by_name(old.columns)
    excluded = set(map(fold, rules.excluded)) - set(map(fold, rules.key))
    columns = tuple(
        Column(column.name, _common_type(session, (old, theirs[key]), (new, column)))
        for key, column in by_name(new.columns).items()
        if key in theirs and key not in excluded
    )
    if not columns:
        return None
    select = ", ".join(f"{quote(c.name)}::{c.type} AS {quote(c.name)}" for c in columns)
    before, after = (subquery(selected(select, side.sql)) for side in (old, new))
    gone = session.materialize(f"{before} EXCEPT ALL {after}")
    come = session.materialize(f"{after} EXCEPT ALL {before}")
    key = _usable_key(session, subject, gone, come, rules)
    compared = _Comparison(session, gone, come, key, rules)
    found = compared.by_key() if key else compared.as_multisets()
    found.excluded = tuple(c.name for c in new.columns if fold(c.name) in excluded)
    return found


def _common_type(session: Session, old: tuple[Rows, Column], new: tuple[Rows, Column]) -> str:
    """A type that keeps every value of both sides. Numbers stay numbers if their values allow."""
    ways = [(*old, new[1].type), (*new, old[1].type)]
    for _, column, other in ways:
        if always_fits(column.type, other):
            return other
    for rows, column, other in ways if _family(old[1]) and _family(new[1]) else ():
        name = quote(column.name)
        back = f"TRY_CAST(TRY_CAST({name} AS {other}) AS {column.type})"
        if not session.execute(
            f"FROM {subquery(rows.sql)} WHERE {back} IS DISTINCT FROM {name} LIMIT 1"
        ):
            return other
    return "VARCHAR"


def _family(column: Column) -> str | None:
    """The kind of number that a column holds, as `by_type` names it. None for other types."""
    kind = types.parse(column.type).kind
    return "integer" if kind in INTEGERS else _FRACTIONS.get(kind)


def _usable_key(
    session: Session, subject: object, gone: Rows, come: Rows, rules: DiffOptions
) -> list[Column]:
    try:
        key = named_columns(subject, come.columns, rules.key, "--key")
        for side in (gone, come) if key else ():
            if session.execute(
                f"SELECT 1 {side.sql} GROUP BY {column_list(key)} HAVING count(*) > 1 LIMIT 1"
            ):
                raise DataError(
                    f"The key ({listed(rules.key)}) repeats in {subject}. Name more columns, or "
                    "compare whole rows with --no-key."
                )
    except DataError:
        if rules.insists:
            raise
        return []
    return key


class _Comparison:
    """Compares the rows that only the old side has with those that only the new side has."""

    def __init__(
        self, session: Session, gone: Rows, come: Rows, key: list[Column], rules: DiffOptions
    ) -> None:
        self._session, self._gone, self._come, self._key = session, gone, come, key
        self._rules = rules

    def as_multisets(self) -> RowChanges:
        return self._unmatched(self._come.sql, self._gone.sql)

    def by_key(self) -> RowChanges:
        new, old = f"{subquery(self._come.sql)} new", f"{subquery(self._gone.sql)} old"
        match = same_key(self._key, "old", "new")
        found = self._unmatched(
            f"FROM {new} ANTI JOIN {old} ON {match}", f"FROM {old} ANTI JOIN {new} ON {match}"
        )
        differs = {c.name: self._differs(c) for c in self._come.columns if c not in self._key}
        if not differs:
            return found
        found.tolerated = tuple(
            c.name for c in self._come.columns if c.name in differs and self._tolerance(c)
        )
        pairs = f"FROM {new} JOIN {old} ON {match} WHERE {' OR '.join(differs.values())}"
        # With FILTER, DuckDB's memory would grow as the square of the number of columns.
        counts = ", ".join(f"count_if({test})" for test in differs.values())
        [(found.changed, *each)] = self._session.execute(f"SELECT count(*), {counts} {pairs}")
        found.changed_columns = {name: n for name, n in zip(differs, each, strict=True) if n}
        cells = ", ".join(
            f"if({differs[name]}, {{'column': {literal(name)}, "
            f"'before': old.{quote(name)}::VARCHAR, 'after': new.{quote(name)}::VARCHAR}}, NULL)"
            for name in found.changed_columns
        )
        if cells:
            keys = ", ".join(f"new.{quote(column.name)}" for column in self._key)
            listing = f"list_filter([{cells}], lambda cell: cell IS NOT NULL)"
            sample = f"SELECT {keys}, unnest({listing}, recursive := true) {pairs} ORDER BY ALL"
            rows = self._session.describe(f"FROM {subquery(sample)}")
            found.changed_cells = preview(self._session, rows, self._rules.samples)
        return found

    def _unmatched(self, added: str, removed: str) -> RowChanges:
        """Counts and samples, from SELECTs of the rows that have no match on the other side."""

        def counted(sql: str) -> tuple[int, Preview]:
            rows = Rows(f"{sql} ORDER BY ALL", self._come.columns)
            sample = preview(self._session, rows, self._rules.samples)
            return len(sample.rows) if sample.complete else self._session.count(sql), sample

        (come, new), (gone, old) = counted(added), counted(removed)
        return RowChanges(tuple(column.name for column in self._key), come, gone, new, old)

    def _differs(self, column: Column) -> str:
        old, new = (f"{side}.{quote(column.name)}" for side in ("old", "new"))
        test = f"{old} IS DISTINCT FROM {new}"
        for name, limit in self._tolerance(column).items():
            if name not in ("absolute", "relative") or not isinstance(limit, int | float):
                raise DataError(
                    f'row_diff_tolerances: Give "{column.name}" an absolute or a relative number.'
                )
            a, b = f"{old}::DOUBLE", f"{new}::DOUBLE"
            scale = f"greatest(abs({a}), abs({b}))" if name == "relative" else "1"
            # TRY, as a gap that overflows the type is beyond any tolerance.
            gap = f"TRY(greatest({old}, {new}) - least({old}, {new}))"
            is_near = f"isfinite({a} - {b}) AND {gap} <= {literal(limit)} * {scale}"
            test += f" AND ({is_near}) IS NOT TRUE"
        return f"({test})"

    def _tolerance(self, column: Column) -> Mapping[str, object]:
        tolerances = self._rules.tolerances
        if not (family := _family(column)):
            return {}
        by_column, by_type = (
            {fold(name): limits for name, limits in tolerances.get(part, {}).items()}
            for part in ("by_column", "by_type")
        )
        return by_column.get(fold(column.name)) or by_type.get(family) or {}
