"""The code that a function can reach, which is what its fingerprint covers.

That is every top-level statement of the files it imports, except the functions and schema classes
that nothing reached refers to. So an edit to one model leaves the others in its file alone.
"""

import ast
import hashlib
import re
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from headrace.core.errors import ProjectError
from headrace.core.volatility import Cause, Volatility
from headrace.pipeline.fingerprint import digest
from headrace.project.python.modules import ImportedName, Module, Modules, imports_of
from headrace.project.python.schemas import SchemaReader
from headrace.project.python.values import Evaluator, Expression, External
from headrace.project.python.volatility import KnownNames, find_volatility

#: With one of these, a function can be reached by a name that is not written out.
_REFLECTIVE_NAMES = {"globals", "locals", "dir", "vars", "eval", "exec"}
_REFLECTIVE_ATTRIBUTES = {"modules", "__subclasses__", "__globals__", "f_globals"}
_EVERYTHING = "*"


class Reach(NamedTuple):
    sources: dict[str, str]
    digest: str
    volatility: tuple[Volatility, ...]
    file_volatility: tuple[Volatility, ...]


class _Statement:
    def __init__(self, node: ast.stmt, scope: KnownNames) -> None:
        self.node = node
        self._scope = scope
        self._nodes = list(ast.walk(node))
        self.imports = [n for n in self._nodes if isinstance(n, ast.Import | ast.ImportFrom)]

    @cached_property
    def names(self) -> set[str]:
        names = {n.id for n in self._nodes if isinstance(n, ast.Name)}
        attributes = {n.attr for n in self._nodes if isinstance(n, ast.Attribute)}
        if names & _REFLECTIVE_NAMES or attributes & _REFLECTIVE_ATTRIBUTES:
            return {_EVERYTHING}
        # A library may look a name up from text, as pandas does for "@name" in a query.
        texts = (n.value for n in self._nodes if isinstance(n, ast.Constant))
        return names.union(
            *(re.findall(r"(?<=@)\w+|\w+(?=\()", t) for t in texts if isinstance(t, str))
        )

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(ast.dump(self.node).encode(errors="backslashreplace")).hexdigest()

    @cached_property
    def volatility(self) -> list[Volatility]:
        local = {name: origin for node in self.imports for name, origin in imports_of(node)}
        return list(
            find_volatility(self.node, self._scope._replace(imports=self._scope.imports | local))
        )


class _SourceFile:
    def __init__(self, module: Module, evaluator: Evaluator) -> None:
        scope = _names_of(module, evaluator)
        self.text = module.text
        self.always: list[_Statement] = []
        self.definitions: dict[str, list[_Statement]] = {}
        for node in filter(_can_run, module.tree.body):
            statement = _Statement(node, scope)
            if _is_inert(Expression(module, node), evaluator):
                self.definitions.setdefault(getattr(node, "name", ""), []).append(statement)
            else:
                self.always.append(statement)


def _names_of(module: Module, evaluator: Evaluator) -> KnownNames:
    """What the names in a file stand for, even if they come by way of another of the project."""
    nodes = list(ast.walk(module.tree))
    statements = (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
    imports = {name: origin for node in statements for name, origin in imports_of(node)}
    numbers = set()
    for name in {node.id for node in nodes if isinstance(node, ast.Name)}:
        with suppress(ProjectError):
            match evaluator.follow(Expression(module, ast.Name(name))):
                case External(name=origin) if evaluator.defines(module, name):
                    imports[name] = ImportedName(origin)
                case Expression(node=ast.Constant(value=int())):
                    numbers.add(name)
    return KnownNames(imports, numbers)


def _can_run(node: ast.stmt) -> bool:
    """A worker imports a file, so the body of `if __name__ == "__main__"` never runs."""
    is_main = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
    return not is_main or bool(getattr(node, "orelse", None))


def _is_inert(statement: Expression, evaluator: Evaluator) -> bool:
    """Whether a statement only defines a name. Another decorator could register it somewhere."""
    node = statement.node
    if isinstance(node, ast.FunctionDef):
        called = (getattr(decorator, "func", decorator) for decorator in node.decorator_list)
        return all(evaluator.sdk_name(statement.child(each)) for each in called)
    return SchemaReader(evaluator).is_schema(statement)


class Reaches:
    """Works out the `Reach` of each function in one file."""

    def __init__(self, modules: Modules, entry: str) -> None:
        self._modules, self._entry = modules, entry
        self._evaluator = Evaluator(modules, entry)
        self._files: dict[str, _SourceFile] = {}

    def of(self, function: str) -> Reach:
        reached: dict[str, list[_Statement]] = {}
        wanted: list[tuple[str, str | None]] = [(self._entry, function)]
        seen = set()
        while wanted:
            path, name = request = wanted.pop()
            if request in seen:
                continue
            seen.add(request)
            file = self._file(path)
            new = [] if path in reached else list(file.always)
            if name == _EVERYTHING:
                wanted += [(path, defined) for defined in file.definitions]
            new += file.definitions.get(name or "", [])
            reached.setdefault(path, []).extend(new)
            for statement in new:
                wanted += [(path, used) for used in statement.names]
                for node in statement.imports:
                    wanted += self._modules.imported_by(node, path, self._entry)
        ordered = {
            path: sorted(statements, key=lambda s: (s.node.lineno, s.node.col_offset))
            for path, statements in sorted(reached.items())
        }
        volatility = dict.fromkeys(
            each for found in ordered.values() for s in found for each in s.volatility
        )
        return Reach(
            {path: self._file(path).text for path in ordered},
            digest(function, {path: [s.digest for s in found] for path, found in ordered.items()}),
            tuple(each for each in volatility if each.cause is not Cause.FILES),
            tuple(each for each in volatility if each.cause is Cause.FILES),
        )

    def _file(self, path: str) -> _SourceFile:
        if path not in self._files:
            self._files[path] = _SourceFile(self._modules.get(path), self._evaluator)
        return self._files[path]
