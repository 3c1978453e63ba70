"""A project's Python files: their syntax trees, and what their top-level names are bound to."""

import ast
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import Place, ProjectError
from headrace.project.syntax.documents import read_text

Function = ast.FunctionDef | ast.AsyncFunctionDef
_NEVER_THE_PROJECTS = {*sys.stdlib_module_names, "headrace", "pyarrow"}
_MUTATORS = {"append", "extend", "insert", "update", "pop", "remove", "add", "sort", "clear"}


class ImportedName(NamedTuple):
    """`from module import name`, or with no name the module itself. Dots lead if it is relative."""

    module: str
    name: str | None = None


#: The definition of a name. None if it takes running the code to know, as in a loop.
Binding = ast.expr | ast.ClassDef | Function | ImportedName | None


def imports_of(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, ImportedName]]:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield (
                alias.asname or alias.name,
                ImportedName("." * node.level + (node.module or ""), alias.name),
            )
        elif alias.asname:
            yield alias.asname, ImportedName(alias.name)
        else:
            yield alias.name.partition(".")[0], ImportedName(alias.name.partition(".")[0])


class Module:
    def __init__(self, root: Path, path: str) -> None:
        self.path = path
        self.text = read_text(root, path)
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(self.text, path)
        except SyntaxError as error:
            message = f"This is not valid Python: {error.msg}."
            raise ProjectError(message, place=Place(path, error.lineno or 1)) from None
        except (RecursionError, MemoryError):
            raise ProjectError("This file is nested too deeply.", place=Place(path)) from None

    def place(self, node: ast.AST) -> Place:
        return Place(self.path, getattr(node, "lineno", 1))

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        """Every binding of each top-level name. Star imports are under `*`."""
        found: dict[str, list[Binding]] = defaultdict(list)
        for statement in self.tree.body:
            for name, binding in _bound_by(statement, plainly=True):
                if binding is None or binding not in found[name]:
                    found[name].append(binding)
        return dict(found)


def _bound_by(node: ast.AST, plainly: bool) -> Iterator[tuple[str, Binding]]:
    match node:
        case ast.Import() | ast.ImportFrom():
            yield from imports_of(node)
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name, node if plainly else None
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ) if plainly:
            yield name, value
        case ast.Name(ctx=ast.Store()):
            yield node.id, None
        case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del()):
            yield name, None
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method))):
            if method in _MUTATORS:
                yield name, None
        case ast.Lambda() | ast.comprehension():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _bound_by(child, plainly=False)


class Modules:
    """Parses each file once, and finds imports as a worker will."""

    def __init__(self, root: Path, tracker: ReadTracker) -> None:
        self.root, self._tracker = root, tracker
        self._parsed: dict[str, Module] = {}
        self._located: dict[tuple[str, str], str | None] = {}

    def get(self, path: str) -> Module:
        if path not in self._parsed:
            self._tracker.note(self.root, [path])
            self._parsed[path] = Module(self.root, path)
        return self._parsed[path]

    def locate(self, name: str, importer: str, entry: str) -> str | None:
        """The project's file or bare folder that an import means, while `entry` is running."""
        from headrace.sdk import ALIASES

        parts = [part for part in name.split(".") if part]
        if level := len(name) - len(name.lstrip(".")):
            bases = list(PurePosixPath(importer).parents[level - 1 : level])
        elif parts[0] in _NEVER_THE_PROJECTS or parts[0] in ALIASES:
            return None
        else:
            bases = [PurePosixPath(entry).parent, PurePosixPath()]
        found = [place for base in bases if (place := self.inside(str(base), *parts))]
        return next(
            (place for place in found if place.endswith(".py")), found[0] if found else None
        )

    def inside(self, folder: str, *parts: str) -> str | None:
        """A module under a folder, or under the package that an `__init__.py` stands for."""
        key = (folder, ".".join(parts))
        if key not in self._located:
            stem = PurePosixPath(folder.removesuffix("__init__.py"), *parts)
            files = [f"{stem}/__init__.py".removeprefix("./"), *([f"{stem}.py"] if parts else [])]
            self._tracker.note(self.root, [*files, str(stem)] if parts else files)
            found = next((file for file in files if (self.root / file).is_file()), None)
            self._located[key] = found or (str(stem) if (self.root / stem).is_dir() else None)
        return self._located[key]

    def imported_by(
        self, node: ast.Import | ast.ImportFrom, importer: str, entry: str
    ) -> Iterator[tuple[str, str | None]]:
        """Each project file that an import runs, with the name taken from it, or `*` for all."""
        for alias in node.names:
            is_from = isinstance(node, ast.ImportFrom)
            name = next(imports_of(node))[1].module if is_from else alias.name
            parents = [
                name[:end] for end in range(1, len(name)) if name[end] == "." != name[end - 1]
            ]
            found = [
                (self.locate(parent, importer, entry), None if is_from else "*")
                for parent in parents
            ]
            if target := self.locate(name, importer, entry):
                found.append((target, alias.name if is_from else "*"))
                found.append((self.inside(target, alias.name) if is_from else None, "*"))
            yield from ((path, taken) for path, taken in found if path and path.endswith(".py"))

    def reachable_from(self, files: Sequence[str]) -> list[str]:
        """These files and the project's modules that they import, less any that do not parse."""
        pending, found = [(file, file) for file in files], {}
        while pending:
            path, entry = pending.pop(0)
            if path in found:
                continue
            try:
                found[path] = tree = self.get(path).tree
            except ProjectError:
                continue
            for node in ast.walk(tree):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    pending += [(file, entry) for file, _ in self.imported_by(node, path, entry)]
        return list(found)
