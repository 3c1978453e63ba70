"""Macros: Python functions that return SQL, and SQL with parameters."""

import ast
import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from headrace.core.errors import Place
from headrace.core.sql_text import SqlText, masked, split_list
from headrace.pipeline.code import Script
from headrace.project.scopes import FolderScope, Scoped

if TYPE_CHECKING:
    from headrace.project.read_context import ReadContext

_PARAMETER = re.compile(
    r"(?P<type>.+?)(?P<const>\s+CONST)?(?:\s+DEFAULT\s+(?P<default>.+))?", re.I | re.S
)
_FORM = re.compile(r"\s*(with|select)\b", re.IGNORECASE)


class MacroParameter(Struct, frozen=True):
    name: str
    kind: Literal["value", "constant", "relation", "list"]
    default: str | None
    #: For a relation, the columns that a call may map, and whether each is a `COLUMNS` group.
    slots: dict[str, bool] = {}
    #: The enum whose members it takes.
    enum: str | None = None


class SqlMacro(Struct, frozen=True):
    name: str
    parameters: tuple[MacroParameter, ...]
    #: Without its leading WITH or SELECT.
    body: SqlText
    form: Literal["expression", "with", "select"]
    returns: str | None


#: By `py.name` or `sql.name`.
Macros = Scoped[Script | SqlMacro]


def read_macro_file(reading: "ReadContext", macros: Macros, path: str, scope: FolderScope) -> None:
    if not path.endswith(".py"):
        macro = _read_sql_macro(reading, path)
        macros.add(f"sql.{macro.name}", scope, Place(path), macro)
        return
    module = reading.modules.get(path)
    for node in module.tree.body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            place = module.place(node)
            macros.add(f"py.{node.name}", scope, place, reading.script(node.name, place))


def _read_sql_macro(reading: "ReadContext", path: str) -> SqlMacro:
    header, body = reading.headed(path, "MACRO")
    header.take("description", str)
    section = header.section("arguments")
    parameters = [_parameter(name, section.take(name, str) or "ANY") for name in section.options]
    returns = header.take("returns", str)
    header.finish()
    code = masked(body.text)
    form = _FORM.match(code)
    if form and returns:
        header.fail("returns", 'Only a macro that is an expression has "returns".')
    end = len(code.rstrip(";, \n"))
    if not reading.config.casts_macros or (returns or "").upper().startswith("TYPE OF"):
        returns = None
    return SqlMacro(
        PurePosixPath(path).stem,
        tuple(parameters),
        body.edited([(0, form.end() if form else 0, ""), (end, len(code), "")]),
        "expression" if not form else "with" if form[1].lower() == "with" else "select",
        returns,
    )


def _parameter(name: str, written: str) -> MacroParameter:
    match = _PARAMETER.fullmatch(written)
    assert match, "any text is a type"
    first = re.split(r"[\s(]", match["type"].upper())[0]
    rest = match["type"][len(first) :].strip()
    if first == "ENUM" and rest.isidentifier():
        return MacroParameter(name, "constant", match["default"], enum=rest)
    if first == "RELATION":
        columns = (column.split() for column in split_list(rest[1:-1]) if column)
        slots = {words[0]: words[-1].upper() == "COLUMNS" for words in columns}
        return MacroParameter(name, "relation", match["default"], slots)
    if first in ("LIST", "SET"):
        return MacroParameter(name, "list", match["default"])
    return MacroParameter(name, "constant" if match["const"] else "value", match["default"])
