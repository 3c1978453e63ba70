"""The arguments of Bauplan's client that are about its service."""

from collections.abc import Collection, Mapping
from typing import Literal, TypedDict

from headrace.core.errors import ProjectError

#: Releases of that client differ in how they spell one. None is on.
Switch = bool | Literal["on", "off"] | None
#: The values that ask for nothing.
_IDLE: dict[str, tuple[object, ...]] = {
    "args": (None, {}),
    "priority": (None,),
    "filter": (None,),
    "detach": (None, False),
    "preview": (None, "off"),
    "transaction": (None, True, "on"),
}


class Service(TypedDict, total=False):
    """Headrace has no queue and no remote job, so a value that asks for one is an error."""

    args: Mapping[str, str] | None
    priority: int | None
    detach: bool
    preview: str | None
    transaction: Switch


def refuse_others(given: Mapping[str, object], own: Collection[str] = ()) -> None:
    """Raise for any argument that asks for something, besides those that the caller deals with."""
    for name, value in given.items():
        if name not in own and value not in _IDLE.get(name, ()):
            raise ProjectError(f"Headrace does not support the argument {name}={value!r}.")


def is_on(name: str, value: Switch) -> bool:
    if value not in (None, True, False, "on", "off"):
        raise ProjectError(f"{name} cannot be {value!r}. Pass True or False.")
    return value not in (False, "off")
