"""The parameters that the project file declares."""

from typing import get_args

from msgspec import Struct

from headrace.client.base import ClientBase
from headrace.core.errors import ProjectError, listed
from headrace.core.names import Scalar
from headrace.project.settings import parameters
from headrace.project.settings.parameter_edits import write_parameter


class ParameterInfo(Struct, frozen=True):
    name: str
    type: parameters.Kind
    default: Scalar | None
    description: str | None


def get_parameters(self: ClientBase) -> list[ParameterInfo]:
    declared = self._workspace.config(needs_project=True).parameters.values()
    return [ParameterInfo(p.name, p.type, p.default, p.description) for p in declared]


def set_parameter(
    self: ClientBase,
    name: str,
    value: Scalar | None = None,
    *,
    type: parameters.Kind | None = None,
    description: str | None = None,
) -> ParameterInfo:
    """Declare a parameter in the project file, or change its default. A secret has none."""
    config = self._workspace.config(needs_project=True)
    if fault := parameters.name_fault(name):
        raise ProjectError(fault)
    if type not in (None, *(kinds := get_args(parameters.Kind))):
        raise ProjectError(f'"{type}" is no type of parameter. Use one of {listed(kinds)}.')
    old = config.parameters.get(name)
    kind = type or (old.type if old else parameters.kind_of(value))
    if value is not None and "secret" in (kind, old and old.type):
        raise ProjectError(
            f'"{name}" is a secret, and Headrace never writes one to a file. Set '
            f"{parameters.secret_variable(name)}, or pass --param {name}=VALUE."
        )
    if value is None and old and kind != "secret":
        value = old.default
    default = None if value is None else parameters.converted(name, kind, value)
    description = description or (old.description if old else None)
    write_parameter(config, name, {"type": kind, "default": default, "description": description})
    return ParameterInfo(name, kind, default, description)


def delete_parameter(self: ClientBase, name: str) -> None:
    config = self._workspace.config(needs_project=True)
    if name not in config.parameters:
        raise ProjectError(parameters.no_such_parameter(name, config.parameters))
    write_parameter(config, name, None)
