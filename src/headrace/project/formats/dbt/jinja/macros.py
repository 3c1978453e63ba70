"""The macros of every package, and which of them a name stands for. None is compiled here."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from headrace.core.errors import Place, ProjectError, did_you_mean, duplicate
from headrace.project.formats.dbt.jinja.blocks import TemplateBlock, find_blocks

BUILT_IN = "dbt"
#: What every macro is called in its own template, so that a call of itself is looked up too.
LOCAL_NAME = "_macro"
_DEFAULT = "default__"


class JinjaMacro(NamedTuple):
    name: str
    #: A template that defines this macro alone.
    text: str
    #: None for a built-in macro.
    place: Place | None


class MacroIndex:
    def __init__(self, root: str, search_orders: dict[str, list[str]]) -> None:
        self.packages = {BUILT_IN: _built_in()}
        #: Where each of the packages' own materializations is defined.
        self.materializations: dict[str, Place] = {}
        self._root = root
        self._search_orders = search_orders

    def add(self, package: str, texts: dict[str, str]) -> None:
        """Take in a package's macro files, given by path."""
        macros = self.packages.setdefault(package, {})
        for path, text in texts.items():
            for block in find_blocks(text, path, "macro", "test", "data_test", "materialization"):
                if block.tag == "materialization":
                    self.materializations[block.name] = block.place
                    continue
                name = block.name if block.tag == "macro" else f"test_{block.name}"
                if name in macros and (first := macros[name].place):
                    raise ProjectError(duplicate(name, first, block.place), place=block.place)
                macros[name] = JinjaMacro(name, _definition(block), block.place)

    def find(self, name: str, package: str) -> JinjaMacro | None:
        """A name as a node of `package` sees it: its own macro, the root's, or a built-in one."""
        for each in (package, self._root, BUILT_IN):
            if name in self.packages[each]:
                return self.packages[each][name]
        return None

    def dispatch(self, name: str, namespace: str | None, package: str) -> JinjaMacro:
        """The implementation for DuckDB, or else the default one, in the first package with one."""
        spellings = (f"duckdb__{name}", f"{_DEFAULT}{name}")
        if namespace in self._search_orders or namespace in self.packages:
            order = self._search_orders.get(namespace) or [self._root, namespace]
            found = [self.packages.get(each, {}).get(s) for each in order for s in spellings]
        else:
            found = [self.find(spelling, package) for spelling in spellings]
        for macro in filter(None, found):
            return macro
        raise ProjectError(f"There is no macro {spellings[0]} or {spellings[1]}. Define one.")

    def is_customized(self, name: str, package: str) -> bool:
        """Whether a package replaces a built-in macro, by its name or by dispatch."""
        found = self.find(name, package)
        if found and not found.place and f"{_DEFAULT}{name}" in self.packages[BUILT_IN]:
            found = self.dispatch(name, BUILT_IN, package)
        return bool(found and found.place)

    def named(self, name: str, package: str) -> JinjaMacro:
        """The macro that users call `name` or `package.name`."""
        namespace, _, last = name.rpartition(".")
        found = (
            self.packages.get(namespace, {}).get(last) if namespace else self.find(last, package)
        )
        if found is None:
            known = [f"{p}.{each}" for p, macros in self.packages.items() for each in macros]
            known += [*self.packages[package], *self.packages[BUILT_IN]]
            raise ProjectError(f'There is no macro "{name}".{did_you_mean(name, known)}')
        return found


def _definition(block: TemplateBlock) -> str:
    opening = re.sub(r"\w+(\s+)\w+", rf"macro\1{LOCAL_NAME}", block.opening, count=1)
    return opening + block.body + block.closing.replace(f"end{block.tag}", "endmacro")


@cache
def _built_in() -> dict[str, JinjaMacro]:
    """Each `default__x` also gets a macro `x` with the same parameters, which dispatches."""
    macros = {}
    for file in (files(__package__) / "builtins").iterdir():
        for block in find_blocks(file.read_text("utf-8"), file.name, "macro"):
            macros[block.name] = JinjaMacro(block.name, _definition(block), None)
            if (name := block.name.removeprefix(_DEFAULT)) != block.name:
                parameters = ", ".join(re.findall(r"(?:\(|, )(\w+)", block.opening))
                body = f"{{{{ return(adapter.dispatch('{name}', 'dbt')({parameters})) }}}}"
                macros[name] = JinjaMacro(name, _definition(block._replace(body=body)), None)
    return macros
