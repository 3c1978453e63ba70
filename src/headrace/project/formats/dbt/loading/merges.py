"""The WHEN clauses of the `merge` strategy, from its many options."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from headrace.core.errors import ProjectError
from headrace.core.names import fold, literal, quote
from headrace.pipeline.schema import Column
from headrace.project.formats.dbt.settings.documents import as_list

#: The aliases by which users' conditions name the new rows and the old.
SOURCE, DEST = "DBT_INTERNAL_SOURCE", "DBT_INTERNAL_DEST"


class _Update(Struct, frozen=True, forbid_unknown_fields=True):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    set_expressions: dict[str, str | int | float] = {}

    def values(self, columns: Sequence[Column]) -> dict[str, object]:
        if self.include and self.exclude:
            raise ProjectError("A merge can name the columns to update or to exclude, not both.")
        left = {fold(name.strip('"')) for name in (*self.exclude, *self.set_expressions)}
        names = self.include or [quote(column.name) for column in columns]
        copied = {name: f"{SOURCE}.{name}" for name in names if fold(name.strip('"')) not in left}
        return {**copied, **self.set_expressions}


class _Insert(Struct, frozen=True, forbid_unknown_fields=True):
    columns: tuple[str, ...] = ()
    values: tuple[str | int | float, ...] = ()


class _Clause(Struct, frozen=True, forbid_unknown_fields=True):
    action: Literal["update", "insert", "delete", "do_nothing", "error"]
    mode: Literal["by_name", "by_position", "star", "explicit"] = "by_name"
    condition: str | tuple[str, ...] | None = None
    by: Literal["source", "target", "SOURCE", "TARGET"] = "target"
    update: _Update = _Update()
    insert: _Insert = _Insert()
    #: For an update of rows that the source lacks.
    set_expressions: dict[str, str | int | float] = {}
    error_message: str | None = None

    def sql(self, case: str, written: Sequence[Column], shared: Sequence[Column]) -> str:
        conditions = (self.condition,) if isinstance(self.condition, str) else self.condition
        tests = "".join(f" and ({each}\n)" for each in conditions or () if each)
        return f"when {case}{tests} then {self._action(written, shared)}"

    def _action(self, written: Sequence[Column], shared: Sequence[Column]) -> str:
        if self.action == "error":
            return f"error {literal(self.error_message)}" if self.error_message else "error"
        if self.action not in ("update", "insert"):
            return self.action.replace("_", " ")
        if self.mode == "by_position":
            return f"{self.action} by position"
        if self.mode == "star":
            return "update set *" if self.action == "update" else "insert *"
        values: Mapping[str, object]
        if self.by.lower() == "source":
            values = self.set_expressions
        elif self.mode == "by_name":
            values = _Update().values(shared)
        elif self.action == "update":
            values = self.update.values(written)
        elif len(self.insert.columns) == len(self.insert.values):
            values = dict(zip(self.insert.columns, self.insert.values, strict=True))
        else:
            raise ProjectError("A merge's insert needs as many values as columns.")
        if self.action == "insert":
            return f"insert ({', '.join(values)}) values ({', '.join(map(str, values.values()))})"
        return "update set " + ", ".join(f"{name} = {value}" for name, value in values.items())


class Merge(Struct, frozen=True, forbid_unknown_fields=True):
    key: tuple[str, ...]
    when_matched: tuple[_Clause, ...]
    when_not_matched: tuple[_Clause, ...]

    @property
    def reaches_all(self) -> bool:
        """Whether it can change rows that no new row matches."""
        return any(each.by.lower() == "source" for each in self.when_not_matched)

    def clauses(self, written: Sequence[Column], shared: Sequence[Column]) -> str:
        """`written` are the columns to write, and `shared` those that the new rows have too."""
        cases = [("matched", each) for each in self.when_matched]
        cases += [(f"not matched by {each.by}", each) for each in self.when_not_matched]
        return " ".join(clause.sql(case, written, shared) for case, clause in cases)


def merge_of(config: Mapping[str, Any]) -> Merge:
    update = {
        "include": as_list(config.get("merge_update_columns")),
        "exclude": as_list(config.get("merge_exclude_columns")),
        "set_expressions": config.get("merge_update_set_expressions") or {},
    }
    matched = {"action": "update", "condition": config.get("merge_update_condition")}
    matched |= {"mode": "explicit", "update": update} if any(update.values()) else {}
    options = {
        "key": as_list(config.get("merge_on_using_columns") or config.get("unique_key") or None),
        "when_matched": [matched],
        "when_not_matched": [
            {"action": "insert", "condition": config.get("merge_insert_condition")}
        ],
    }
    try:
        return msgspec.convert(options | (config.get("merge_clauses") or {}), Merge)
    except (msgspec.ValidationError, TypeError) as error:
        raise ProjectError(f"The options of this merge are not valid: {error}.") from None
