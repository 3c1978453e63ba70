"""Snapshots with dbt's columns, ids and rules for times."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from headrace.core.errors import DataError, ProjectError, listed
from headrace.core.names import fold, quote
from headrace.pipeline.schema import by_name
from headrace.pipeline.scripted import Change, Scripted, Select
from headrace.project.formats.dbt.loading.incremental import all_of
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.settings.documents import as_list

_NOW = "now()::timestamp"


class _Names(Struct, frozen=True, forbid_unknown_fields=True, rename=lambda name: f"dbt_{name}"):
    scd_id: str = "dbt_scd_id"
    updated_at: str = "dbt_updated_at"
    valid_from: str = "dbt_valid_from"
    valid_to: str = "dbt_valid_to"
    is_deleted: str = "dbt_is_deleted"


class DbtSnapshot(Scripted, frozen=True, kw_only=True):
    name: str
    key_matches_null: bool
    updated_at: str
    #: None for the timestamp strategy, and empty to check all columns.
    checked: tuple[str, ...] | None
    hard_deletes: str
    #: What `valid_to` holds in a current row.
    open_end: str
    names: _Names

    @property
    def kind(self) -> str:
        return "snapshot"

    @property
    def deciding(self) -> Sequence[str]:
        changes = (self.updated_at,) if self.checked is None else self.checked or ("*",)
        return (*self.unique_key, *changes)

    def first(self, new: Select) -> str:
        time, names = self.updated_at, self.names
        flag = f", 'False' as {names.is_deleted}" if self._records_deletes else ""
        return (
            f"select *, {_hash([*self.unique_key, time])} as {names.scd_id}, "
            f"{time} as {names.updated_at}, {time} as {names.valid_from}, "
            f"if(false, {time}, {self.open_end}) as {names.valid_to}{flag} from ({new.sql})"
        )

    def change(self, old: Select, new: Select, work: str, keep: Callable[[str], Select]) -> Change:
        self._check_columns(old)
        names = self.names
        is_open = f"({names.valid_to} is null or {names.valid_to} = {self.open_end})"
        keys = ", ".join(f"{key} as __key{n}" for n, key in enumerate(self.unique_key))
        hidden = ", ".join(f"__key{n}" for n in range(len(self.unique_key)))
        equals = "is not distinct from" if self.key_matches_null else "="
        same = all_of([f"was.__key{n} {equals} new.__key{n}" for n in range(len(self.unique_key))])
        was = f"(select *, {keys} from ({old.sql}) where {is_open}) was"
        now = f"(select *, {keys} from ({self.first(new)})) new"
        differs = self._differs(old, new)
        opened = (
            f"select new.* exclude ({hidden}) from {now} left join {was} on {same} "
            f"where was.__key0 is null or {differs}"
        )
        closed = (
            f"select was.{names.scd_id} as id, new.{names.valid_from} as ended "
            f"from {now} join {was} on {same} where {differs}"
        )
        gone = f"from {was} left join {now} on {same} where new.__key0 is null"
        if self._records_deletes:
            gone += f" and was.{names.is_deleted} is distinct from 'True'"
            opened += f" union all by name select {self._deletion(old, new)} {gone}"
        if self.hard_deletes != "ignore":
            closed += f" union all select was.{names.scd_id}, {_NOW} {gone}"
        # One statement, so that a row ends at the very time that its successor begins.
        found = keep(
            f"select new as opened from ({opened}) new "
            f"union all by name select was as closed from ({closed}) was"
        ).sql
        ends = f"(select closed.id as __id, closed.ended as __ended from ({found})) __ends"
        added = [each for each in new.columns if fold(each.name) not in by_name(old.columns)]
        return Change(
            (*old.columns, *added),
            f"{is_open} and {names.scd_id} in (select __id from {ends})",
            [
                f"update {work} set {names.valid_to} = __ended from {ends} "
                f"where {names.scd_id} = __id",
                f"insert into {work} by name "
                f"select opened.* from ({found}) where opened is not null",
            ],
        )

    @property
    def _records_deletes(self) -> bool:
        return self.hard_deletes == "new_record"

    def _differs(self, old: Select, new: Select) -> str:
        if self.checked is None:
            tests = [f"was.{self.names.valid_from} < new.{self.names.valid_from}"]
        else:
            known = by_name(old.columns)
            checked = [each.strip('"') for each in self.checked] or [c.name for c in new.columns]
            tests = [
                f"was.{quote(name)} is distinct from new.{quote(name)}"
                if fold(name) in known or fold(name) not in by_name(new.columns)
                else "true"
                for name in checked
            ]
        tests += [f"was.{self.names.is_deleted} = 'True'"] if self._records_deletes else []
        return f"({' or '.join(tests)})"

    def _deletion(self, old: Select, new: Select) -> str:
        """The select list of the row that records that another is gone."""
        names, known = self.names, by_name(old.columns)
        kept = [f"was.{quote(each.name)}" for each in new.columns if fold(each.name) in known]
        return (
            f"{', '.join(kept)}, {_hash([f'was.{names.scd_id}', _NOW])} as {names.scd_id}, "
            f"{_NOW} as {names.updated_at}, {_NOW} as {names.valid_from}, "
            f"was.{names.valid_to}, 'True' as {names.is_deleted}"
        )

    def _check_columns(self, old: Select) -> None:
        names = self.names
        needed = [names.scd_id, names.updated_at, names.valid_from, names.valid_to]
        needed += [names.is_deleted] if self._records_deletes else []
        if lacking := [n for n in needed if fold(n.strip('"')) not in by_name(old.columns)]:
            raise DataError(
                f"The table of the snapshot {self.name} lacks {listed(lacking)}. "
                "Restore its earlier options, or give it another name."
            )


def snapshot_of(resource: Resource, flags: Mapping[str, Any]) -> DbtSnapshot:
    config = resource.config
    strategy, key = config.get("strategy"), config.get("unique_key")
    if strategy not in ("timestamp", "check"):
        raise ProjectError(
            f'Headrace has no snapshot strategy "{strategy or ""}". Use timestamp or check.'
        )
    for needed in ("unique_key", "updated_at" if strategy == "timestamp" else "check_cols"):
        if not config.get(needed):
            raise ProjectError(f'This snapshot needs "{needed}" in its config.')
    invalidates = config.get("invalidate_hard_deletes")
    deletes = config.get("hard_deletes") or ("invalidate" if invalidates else "ignore")
    if deletes not in ("ignore", "invalidate", "new_record"):
        raise ProjectError(f'hard_deletes is "{deletes}". Use ignore, invalidate or new_record.')
    if invalidates and config.get("hard_deletes"):
        raise ProjectError("Set either hard_deletes or invalidate_hard_deletes, not both.")
    given = config.get("snapshot_meta_column_names") or {}
    try:
        names = msgspec.convert({key: name for key, name in given.items() if name}, _Names)
    except (msgspec.ValidationError, AttributeError) as error:
        raise ProjectError(f"snapshot_meta_column_names is not valid: {error}.") from None
    checked = () if config.get("check_cols") == "all" else tuple(as_list(config.get("check_cols")))
    return DbtSnapshot(
        name=resource.name,
        unique_key=tuple(as_list(key)),
        full_refresh=False,
        key_matches_null=not isinstance(key, str)
        and bool(flags.get("enable_truthy_nulls_equals_macro")),
        updated_at=config.get("updated_at") or _NOW,
        checked=checked if strategy == "check" else None,
        hard_deletes=deletes,
        open_end=str(config.get("dbt_valid_to_current") or "null"),
        names=names,
    )


def _hash(values: Sequence[str]) -> str:
    texts = (f"coalesce(({each})::varchar, '')" for each in values)
    return f"md5(concat_ws('|', {', '.join(texts)}))"
