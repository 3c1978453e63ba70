"""Calling a macro."""

import inspect
from collections.abc import Callable
from decimal import Decimal
from types import SimpleNamespace
from typing import Any

from headrace.sdk.references import SqlResourceRef
from headrace.workers.child import audit_cases
from headrace.workers.child.failures import BadResult
from headrace.workers.child.protocol import PAIRS, REFERENCE, Request


class _MacroContext(SimpleNamespace):
    """A macro's `ctx`. Each constant and member of an enum arrives as its value and its SQL."""

    def __init__(self, constants: dict[str, Any], enums: dict[str, Any], **rest: Any) -> None:
        super().__init__(**rest)
        self._constants, self._enums = constants, enums
        self.constants = {name: _constant(*value) for name, (value, _) in constants.items()}
        self.enums = {
            name: {member: value for member, (value, _) in members.items()}
            for name, members in enums.items()
        }

    def render_constant(self, name: str) -> str:
        return str(self._constants[name][1])

    def render_enum_member(self, enum_name: str, member_name: str) -> str:
        return str(self._enums[enum_name][member_name][1])


def _constant(kind: str, value: Any) -> object:
    if kind == "object":
        return {key: _constant(*item) for key, item in value.items()}
    if kind in ("list", "set"):
        return (tuple if kind == "list" else frozenset)(_constant(*item) for item in value)
    return Decimal(value) if kind == "decimal" else value


def expand(function: Callable[..., Any], request: Request) -> object:
    """A macro's SQL. A request with no context is for an audit factory's cases."""
    if "context" not in request:
        return audit_cases.as_options(function())
    arguments = _decoded(request["arguments"])
    if next(iter(inspect.signature(function).parameters), None) == "ctx":
        arguments.insert(0, _MacroContext(**request["context"]))
    sql = function(*arguments, **_decoded(request["values"]))
    if not isinstance(sql, str | SqlResourceRef):
        raise BadResult(f"It returned {type(sql).__name__}. A macro returns SQL as a str.")
    return str(sql)


def _decoded(value: Any) -> Any:
    """Dicts travel as lists of pairs, as JSON would turn their keys into text."""
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    if not isinstance(value, dict):
        return value
    if REFERENCE in value:
        return SqlResourceRef(*value[REFERENCE])
    if PAIRS in value:
        return {key: _decoded(item) for key, item in value[PAIRS]}
    return {name: _decoded(item) for name, item in value.items()}
