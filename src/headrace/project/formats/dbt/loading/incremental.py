"""Incremental models with dbt-duckdb's meaning: its strategies and `on_schema_change`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from headrace.core.errors import DataError, ProjectError, listed
from headrace.core.names import fold, quote
from headrace.pipeline.schema import Column, Columns, by_name
from headrace.pipeline.scripted import Change, Scripted, Select
from headrace.project.formats.dbt.loading.merges import DEST, SOURCE, Merge, merge_of
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.settings.documents import as_list

_POLICIES = ("ignore", "fail", "append_new_columns", "sync_all_columns")


class Append(Scripted, frozen=True, kw_only=True):
    """Each strategy differs from this one in what it does to the old rows."""

    name: str
    on_schema_change: str
    predicates: tuple[str, ...]

    def change(self, old: Select, new: Select, work: str, keep: Callable[[str], Select]) -> Change:
        columns = self._columns(old.columns, new.columns)
        written = columns if self.on_schema_change == "ignore" else new.columns
        return Change(columns, self._reach(new), self._statements(new, work, written))

    def _reach(self, new: Select) -> str | None:
        return None

    def _statements(self, new: Select, work: str, written: Columns) -> list[str]:
        given = by_name(new.columns)
        if gone := [f'"{each.name}"' for each in written if fold(each.name) not in given]:
            raise DataError(
                f"{self.name} no longer gives {listed(gone)}, which its table has. "
                "Set on_schema_change, or build it with --full-refresh."
            )
        names = column_names(written)
        return [f"insert into {work} ({names}) select {names} from ({new.sql})"]

    def _columns(self, old: Columns, new: Columns) -> Columns:
        before, after = by_name(old), by_name(new)
        added = [column for key, column in after.items() if key not in before]
        if self.on_schema_change == "ignore":
            return old
        if self.on_schema_change == "append_new_columns":
            return (*old, *added)
        retyped = {
            key: replace(column, type=after[key].type)
            for key, column in before.items()
            if key in after and after[key].type != column.type
        }
        changes = [
            *(f'"{column.name}" is new' for column in added),
            *(f'"{column.name}" is gone' for key, column in before.items() if key not in after),
            *(f'"{column.name}" is now {column.type}' for column in retyped.values()),
        ]
        if changes and self.on_schema_change == "fail":
            raise DataError(
                f"The columns of {self.name} changed, which on_schema_change does not allow: "
                f"{listed(changes)}. Build it with --full-refresh."
            )
        return (*(retyped.get(key, each) for key, each in before.items() if key in after), *added)


class DeleteInsert(Append, frozen=True, kw_only=True):
    #: One expression, or a list of columns.
    key: str | tuple[str, ...]

    def _reach(self, new: Select) -> str:
        if isinstance(self.key, str):
            return f"({self.key}) in (select ({self.key}) from ({new.sql}))"
        return _has_match(new, self.key)

    def _statements(self, new: Select, work: str, written: Columns) -> list[str]:
        alias = quote(self.name) if isinstance(self.key, str) else "DBT_INCREMENTAL_TARGET"
        delete = f"delete from {work} as {alias} where {all_of(self.predicates)}"
        return [delete, *super()._statements(new, work, written)]


class MergeInto(Append, frozen=True, kw_only=True):
    merge: Merge

    def _reach(self, new: Select) -> str | None:
        if self.merge.reaches_all:
            return "true"
        return _has_match(new, self.merge.key) if self.merge.key else None

    def _statements(self, new: Select, work: str, written: Columns) -> list[str]:
        known = by_name(written)
        shared = [column for column in new.columns if fold(column.name) in known]
        equal = [f"{SOURCE}.{key} = {DEST}.{key}" for key in self.merge.key] or ["false"]
        return [
            f"merge into {work} as {DEST} using ({new.sql}) as {SOURCE} "
            f"on {all_of([*equal, *self.predicates])} {self.merge.clauses(written, shared)}"
        ]


def common_options(model: Resource) -> dict[str, Any]:
    """The fields of `Append`."""
    config = model.config
    policy = config.get("on_schema_change") or "ignore"
    if policy not in _POLICIES:
        raise ProjectError(f'on_schema_change is "{policy}". Use one of {", ".join(_POLICIES)}.')
    return {
        "name": model.alias,
        "unique_key": tuple(as_list(config.get("unique_key") or None)),
        "full_refresh": config.get("full_refresh"),
        "on_schema_change": policy,
        "predicates": tuple(
            as_list(config.get("predicates") or config.get("incremental_predicates"))
        ),
    }


def incremental_of(model: Resource) -> Append:
    options, key = common_options(model), model.config.get("unique_key")
    match model.config.get("incremental_strategy") or "default":
        case "default" | "delete+insert" if key:
            return DeleteInsert(**options, key=key if isinstance(key, str) else tuple(key))
        case "default" | "delete+insert" | "append":
            return Append(**options)
        case "merge":
            return MergeInto(**options, merge=merge_of(model.config))
        case other:
            raise ProjectError(
                f'Headrace has no incremental_strategy "{other}". '
                "Use append, delete+insert, merge or microbatch."
            )


def column_names(columns: Iterable[Column]) -> str:
    return ", ".join(quote(column.name) for column in columns)


def all_of(conditions: Sequence[str]) -> str:
    return " and ".join(f"({each}\n)" for each in conditions) or "true"


def _has_match(new: Select, keys: Sequence[str]) -> str:
    """As with `=`, a NULL matches nothing."""
    is_new = f"({', '.join(keys)}) in (select {', '.join(keys)} from ({new.sql}))"
    return all_of([is_new, *(f"{key} is not null" for key in keys)])
