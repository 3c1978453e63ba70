"""The value of an expression in a declaration: literals, followed through names and imports."""

import ast
import builtins
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from headrace import sdk
from headrace.core.errors import Place, ProjectError, did_you_mean
from headrace.project.python.modules import Binding, ImportedName, Module, Modules
from headrace.project.syntax.options import Options, located

if TYPE_CHECKING:
    from inspect import Parameter

_SDK = "headrace"
_STAR_NAMES = {_SDK: sdk.__all__, "typing": ["Annotated", "Optional", "Any"]}
#: The modules whose names count as the SDK's own.
_HOMES = ("sdk", "functions", "tasks", "assets", "checks", "loaders", "factories")
_MAX_DEPTH = 100
_MAX_STEPS = 200_000


@dataclass(frozen=True)
class External:
    """Something from outside the project, by dotted name. The SDK is always `headrace`."""

    name: str

    @classmethod
    def of(cls, name: str) -> "External":
        first, *rest = name.split(".")
        if first in (_SDK, *sdk.ALIASES):
            is_home = rest[1:] and rest[0] in _HOMES
            return cls(".".join([_SDK, *(rest[1:] if is_home else rest)]))
        return cls(".".join(["typing" if first == "typing_extensions" else first, *rest]))

    @property
    def sdk_name(self) -> str | None:
        return self.name.removeprefix(f"{_SDK}.") if self.name.startswith(f"{_SDK}.") else None


@dataclass(frozen=True)
class ProjectModule:
    """A module of the project, or a bare folder of them."""

    path: str


@dataclass(frozen=True)
class Expression:
    """Syntax that is not a literal, with the file in which its names mean something."""

    module: Module
    node: Any

    @property
    def place(self) -> Place:
        return self.module.place(self.node)

    def child(self, node: ast.AST) -> "Expression":
        return Expression(self.module, node)

    def error(self, message: str) -> ProjectError:
        return ProjectError(message, place=self.place)


Target = External | ProjectModule | Expression


class Evaluator:
    """Evaluates expressions without running them, with imports resolved from the file `entry`."""

    def __init__(self, modules: Modules, entry: str) -> None:
        self.modules = modules
        self._entry = entry
        self._steps = 0

    def follow(self, expression: Expression, depth: int = 0) -> Target:
        """What a name or dotted name stands for. Any other expression stands for itself."""
        node = expression.node
        if depth > _MAX_DEPTH:
            raise expression.error("This name is defined in terms of itself.")
        if isinstance(node, ast.Name):
            return self._global(expression.module, node.id, expression, depth) or External(node.id)
        if isinstance(node, ast.Attribute):
            owner = self.follow(expression.child(node.value), depth + 1)
            return self._member(owner, node.attr, expression, depth)
        return expression

    def sdk_name(self, expression: Expression) -> str | None:
        """The name in the SDK that an expression stands for, if it does."""
        try:
            target = self.follow(expression)
        except ProjectError:
            return None
        return target.sdk_name if isinstance(target, External) else None

    def is_undefined(self, expression: Expression) -> bool:
        """Whether it is a bare name that nothing defines. Python never evaluates annotations."""
        node = expression.node
        if not isinstance(node, ast.Name) or hasattr(builtins, node.id):
            return False
        return not self.defines(expression.module, node.id)

    def defines(self, module: Module, name: str) -> bool:
        at = Expression(module, module.tree)
        return name in module.bindings or self._global(module, name, at, 0) is not None

    def call_to(self, name: str, expression: Expression) -> Expression | None:
        """The call that an expression stands for, if it is one of this name in the SDK."""
        try:
            call = self.follow(expression)
        except ProjectError:
            return None
        if not isinstance(call, Expression) or not isinstance(call.node, ast.Call):
            return None
        return call if self.sdk_name(call.child(call.node.func)) == name else None

    def literal(self, expression: Expression, what: str, depth: int = 0) -> Any:
        self._steps = self._steps + 1 if depth else 0
        if depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            raise expression.error(f"{what} is too large, or defined in terms of itself.")
        target = self.follow(expression)
        if isinstance(target, Expression):

            def value(node: ast.AST) -> Any:
                return self.literal(target.child(node), what, depth + 1)

            match target.node:
                case ast.Constant(value=constant):
                    return constant
                case ast.List(elts=items) | ast.Tuple(elts=items):
                    groups = [
                        value(i.value) if isinstance(i, ast.Starred) else [value(i)] for i in items
                    ]
                    if not all(isinstance(group, list | dict | str) for group in groups):
                        raise expression.error(f"{what} unpacks something that is not a list.")
                    return [item for group in groups for item in group]
                case ast.Dict(keys=keys, values=values):
                    merged: dict[str, Any] = {}
                    for key, item in zip(keys, values, strict=True):
                        pairs = {str(value(key)): value(item)} if key else value(item)
                        if not isinstance(pairs, dict):
                            raise expression.error(f"{what} unpacks something that is not a dict.")
                        merged |= pairs
                    return merged
                case ast.UnaryOp(
                    op=ast.USub(), operand=ast.Constant(value=int() | float() as number)
                ):
                    return -number
        raise expression.error(
            f"{what} must be a literal, or a constant of the project: Headrace reads "
            f"`{ast.unparse(expression.node)[:60]}` without running it."
        )

    def arguments(self, call: Expression, name: str) -> dict[str, Expression]:
        """The arguments of a call into the SDK, by the names in its real signature."""
        signature = _parameters(name)
        parameters = {key: p for key, p in signature.items() if p.kind is not p.VAR_KEYWORD}
        takes_any = len(parameters) < len(signature)
        positional = [p.name for p in parameters.values() if p.kind is not p.KEYWORD_ONLY]
        node: ast.Call = call.node
        if len(node.args) > len(positional):
            raise call.error(f"{name}() takes at most {len(positional)} arguments by position.")
        given = {key: call.child(value) for key, value in zip(positional, node.args, strict=False)}
        for keyword in node.keywords:
            at = call.child(keyword)
            if keyword.arg is None:
                raise at.error(f"Write out the arguments of {name}(): ** cannot be read.")
            if keyword.arg in given:
                raise at.error(f'{name}() is given "{keyword.arg}" twice.')
            if keyword.arg not in parameters and not takes_any:
                hint = did_you_mean(keyword.arg, parameters, f"It takes {', '.join(parameters)}.")
                raise at.error(f'{name}() has no option "{keyword.arg}".{hint}')
            given[keyword.arg] = call.child(keyword.value)
        for parameter in parameters.values():
            if parameter.default is parameter.empty and parameter.name not in given:
                raise call.error(f'{name}() needs "{parameter.name}".')
        unset = {k for k, v in given.items() if getattr(v.node, "value", ...) is None}
        return {
            k: v
            for k, v in given.items()
            if k not in unset or (k in parameters and parameters[k].default is not None)
        }

    def options(self, call: Expression, name: str) -> Options:
        """The arguments of a call into the SDK, as literals."""
        options = Options(call.place)
        for key, argument in self.arguments(call, name).items():
            options.put(
                key, located(self.literal(argument, f'"{key}"'), argument.place), argument.place
            )
        return options

    def _global(self, module: Module, name: str, at: Expression, depth: int) -> Target | None:
        bindings = module.bindings.get(name, [])
        # A library's import stands even if the name has a fallback, as in `except ImportError`.
        if bindings and bindings[0] and (not bindings[1:] or self._is_library(module, bindings[0])):
            return self._bound(module, bindings[0], at, depth)
        if bindings:
            raise at.error(
                f'"{name}" is not set just once in {module.path}, so it is not a constant.'
            )
        for star in module.bindings.get("*", []) if depth < _MAX_DEPTH else ():
            assert isinstance(star, ImportedName)
            origin = self._import(module, star.module)
            if isinstance(origin, ProjectModule) and origin.path.endswith(".py"):
                if found := self._global(self.modules.get(origin.path), name, at, depth + 10):
                    return found
            elif isinstance(origin, External) and name in _STAR_NAMES.get(origin.name, ()):
                return External(f"{origin.name}.{name}")
        return None

    def _is_library(self, module: Module, binding: Binding) -> bool:
        return isinstance(binding, ImportedName) and isinstance(
            self._import(module, binding.module), External
        )

    def _bound(self, module: Module, binding: Binding, at: Expression, depth: int) -> Target:
        if not isinstance(binding, ImportedName):
            return self.follow(Expression(module, binding), depth + 1)
        origin = self._import(module, binding.module)
        return self._member(origin, binding.name, at, depth + 1) if binding.name else origin

    def _import(self, module: Module, name: str) -> External | ProjectModule:
        path = self.modules.locate(name, module.path, self._entry)
        return ProjectModule(path) if path else External.of(name)

    def _member(self, owner: Target, name: str, at: Expression, depth: int) -> Target:
        if isinstance(owner, External):
            return External.of(f"{owner.name}.{name}")
        if isinstance(owner, Expression) or depth > _MAX_DEPTH:
            return at
        module = self.modules.get(owner.path) if owner.path.endswith(".py") else None
        # A package's `from . import name` means the file, and not itself again.
        is_own = module and module.bindings.get(name) != [ImportedName(".", name)]
        if module and is_own and (found := self._global(module, name, at, depth)):
            return found
        if inner := self.modules.inside(owner.path, name):
            return ProjectModule(inner)
        hint = did_you_mean(name, module.bindings if module else ())
        raise at.error(f'{owner.path} has no "{name}".{hint}')


@cache
def _parameters(name: str) -> "Mapping[str, Parameter]":
    import inspect

    return inspect.signature(getattr(sdk, name)).parameters
