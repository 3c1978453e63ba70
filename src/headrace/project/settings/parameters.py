"""Parameters: declared in the project file, and given their values for one run."""

import os
import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from headrace.core.errors import Place, Problem, ProjectError, did_you_mean, listed
from headrace.core.names import Scalar
from headrace.project.settings.variables import spelling
from headrace.project.syntax.options import Reader
from headrace.workers import SECRET_PREFIX

Kind = Literal["str", "int", "float", "bool", "secret"]

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_VAULT_ADDRESS = "awsssm://"
_WANTED = {"int": "a whole number", "float": "a number", "bool": "true or false"}


class DeclaredParameter(Struct, frozen=True):
    name: str
    type: Kind
    place: Place
    default: Scalar | None = None
    description: str | None = None
    required: bool = False

    @property
    def variable(self) -> str:
        """The environment variable that holds a secret."""
        return secret_variable(self.name)

    def lacks_value(self) -> str:
        other = f"set {self.variable}" if self.type == "secret" else "give it a default"
        return f'Parameter "{self.name}" has no value. Pass --param {self.name}=VALUE, or {other}.'


def secret_variable(name: str) -> str:
    return SECRET_PREFIX + name.upper()


def name_fault(name: str) -> str | None:
    """Why no parameter can have that name, if none can."""
    if _NAME.fullmatch(name):
        return None
    return f'"{name[:80]}" cannot name a parameter. Use letters, digits and _.'


def converted(name: str, kind: Kind, value: object) -> Scalar:
    """A value of the declared type. Text is parsed, as it comes from a command line."""
    text = str(value)
    if kind == "secret" and text.startswith(_VAULT_ADDRESS):
        raise ProjectError(
            f'Parameter "{name}" is an address in a vault, which Headrace does not read. Set '
            f"{secret_variable(name)} to the value itself."
        )
    if kind in ("str", "secret"):
        if isinstance(value, str):
            return text.encode(errors="replace").decode()
    elif kind == "bool":
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
    elif kind == "int":
        if re.fullmatch(r"[-+]?\d{1,38}", text):
            return int(text)
    elif re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        return float(text)
    shown = "" if kind == "secret" else f", not {value!r}"
    raise ProjectError(
        f'Parameter "{name}" is of type {kind}: it must be {_WANTED.get(kind, "text")}{shown}.'
    )


def kind_of(value: object) -> Kind:
    kinds: tuple[tuple[type, Kind], ...] = ((bool, "bool"), (int, "int"), (float, "float"))
    return next((kind for of, kind in kinds if isinstance(value, of)), "str")


def read_parameters(top: Reader) -> dict[str, DeclaredParameter]:
    parameters = {}
    for name, entry in top.sections("parameters", "Parameter"):
        if fault := name_fault(name):
            entry.fail(name, fault)
        default = entry.raw("default")
        if hasattr(default, "isoformat"):  # TOML's dates
            default = default.isoformat()
        kind = entry.take("type", Literal[Kind, "vault"]) or kind_of(default)
        if kind == "vault":  # Its default is an address in the store of Bauplan's service.
            kind, default = "secret", None
        if kind == "str" and isinstance(default, int | float) and not isinstance(default, bool):
            default = spelling(default)
        # Bauplan keeps a secret here, encrypted with a key that only its service has.
        if entry.take("key", str) and kind == "secret":
            default = None
        try:
            if kind == "secret" and default is not None:
                raise ProjectError(
                    f"A secret cannot have a default. Remove it, and set {secret_variable(name)}."
                )
            default = None if default is None else converted(name, kind, default)
        except ProjectError as error:
            entry.fail("default", str(error))
        description, required = entry.take("description", str), bool(entry.take("required", bool))
        parameters[name] = DeclaredParameter(
            name, kind, entry.options.place, default, description, required
        )
        entry.finish()
    return parameters


def no_such_parameter(name: str, declared: Mapping[str, DeclaredParameter]) -> str:
    others = f"It declares {listed(declared)}." if declared else "Declare it under `parameters`."
    return f'The project file has no parameter "{name}".{did_you_mean(name, declared, others)}'


def parameter_values(
    declared: Mapping[str, DeclaredParameter], given: Mapping[str, object], problems: list[Problem]
) -> dict[str, Scalar]:
    """The value of each parameter that has one."""
    problems += [
        Problem(no_such_parameter(name, declared)) for name in given if name not in declared
    ]
    values = {}
    for name, parameter in declared.items():
        fallback = (
            os.environ.get(parameter.variable) if parameter.type == "secret" else parameter.default
        )
        try:
            if (value := given.get(name, fallback)) is not None:
                values[name] = converted(name, parameter.type, value)
        except ProjectError as error:
            problems += error.problems
    return values
