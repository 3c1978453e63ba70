"""Columns as the source of a `TableSchema` class that accepts them."""

import json
import keyword
import re
import unicodedata

from headrace import sdk
from headrace.engine import types
from headrace.engine.conversion.casts import always_fits, is_castable
from headrace.engine.types import INTEGERS
from headrace.pipeline.schema import FIELD_TYPES, Column, Columns


def schema_source(table: str, columns: Columns, description: str | None) -> str:
    writer = _Writer()
    writer.write_class(table, columns, description)
    imports = f"from headrace import {', '.join(sorted(writer.used))}"
    typing = "from typing import Annotated\n\n" if "TableField" in writer.used else ""
    return "\n\n\n".join([typing + imports, *writer.classes]) + "\n"


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _identifier(name: str, taken: set[str]) -> str:
    plain = unicodedata.normalize("NFKC", name)
    identifier = "".join(c if f"_{c}".isidentifier() else "_" for c in plain)
    if not identifier.isidentifier() or identifier.startswith("__"):
        identifier = f"c_{identifier}"
    while keyword.iskeyword(identifier) or identifier in taken:
        identifier += "_"
    taken.add(identifier)
    return identifier


class _Writer:
    def __init__(self) -> None:
        self.used = {"TableSchema"}
        self.classes: list[str] = []
        self._class_names = {*sdk.__all__, "Annotated"}

    def write_class(self, name: str, columns: Columns, description: str | None = None) -> str:
        words = "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", name))
        class_name = _identifier(words, self._class_names)
        lines = [f"class {class_name}(TableSchema):"]
        if description:
            lines += [f'    ""{_text(description)}""', ""]
        attributes: set[str] = set()
        lines += [f"    {self._field(column, attributes)}" for column in columns]
        self.classes.append("\n".join(lines))
        return class_name

    def _field(self, column: Column, taken: set[str]) -> str:
        attribute = _identifier(column.name, taken)
        of = types.parse(column.type)
        if column.date64:
            kind = "Date64"
        else:
            kind = self._type(column.name, of) if _is_nameable(of) else "Any"
        self.used.add(kind.partition("[")[0])
        options = [f"name={_text(column.name)}"] if attribute != column.name else []
        options += [f"doc={_text(column.doc)}"] if column.doc else []
        if not options:
            return f"{attribute}: {kind}"
        self.used.add("TableField")
        return f"{attribute}: Annotated[{kind}, TableField({', '.join(options)})]"

    def _type(self, name: str, of: types.Type) -> str:
        if of.kind == "LIST":
            kind = f"List[{self._type(name, of.children[0][1])}]"
        elif of.kind == "STRUCT":
            fields = tuple(Column(field, child.sql) for field, child in of.children)
            kind = f"Struct[{self.write_class(name, fields)}]"
        else:
            kind = _plain(of) or "Any"
        self.used.add(kind.partition("[")[0])
        return kind


def _is_nameable(of: types.Type) -> bool:
    if of.kind in ("LIST", "STRUCT"):
        return all(_is_nameable(child) for _, child in of.children)
    return _plain(of) is not None


def _plain(of: types.Type) -> str | None:
    """The field type that holds every value of a type that is not nested."""
    if of.kind == "DECIMAL":
        return f"Decimal[{of.precision}, {of.scale}]"
    if of.sql == types.NULL:
        return None
    fitting = [name for name, sql in FIELD_TYPES.items() if is_castable(of.sql, sql)]
    exact = [name for name in fitting if FIELD_TYPES[name] == of.sql]
    if of.kind in INTEGERS:
        return next((n for n in fitting if always_fits(of.sql, FIELD_TYPES[n])), "Decimal[38, 0]")
    return next(iter(exact or fitting), None)
