"""Arguments of Bauplan's client that concern its hosted service, which Headrace does not have."""

from collections.abc import Collection, Mapping
from typing import Literal, TypedDict

from headrace.core.errors import ProjectError

#: On or off, in each way that a release of Bauplan's client spells it. None is on.
Switch = bool | Literal["on", "off"] | None
#: For each such argument, the values that change nothing and so are accepted.
_NO_OPS: dict[str, tuple[object, ...]] = {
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
    """Raise for any argument that Headrace cannot honour. The caller handles those in `own`."""
    for name, value in given.items():
        if name not in own and value not in _NO_OPS.get(name, ()):
            raise ProjectError(f"Headrace does not support the argument {name}={value!r}.")


def is_on(name: str, value: Switch) -> bool:
    if value not in (None, True, False, "on", "off"):
        raise ProjectError(f"{name} cannot be {value!r}. Pass True or False.")
    return value not in (False, "off")
