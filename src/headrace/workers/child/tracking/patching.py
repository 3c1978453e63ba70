"""Seeing calls for which Python raises no audit event."""

import importlib
import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec
from typing import Any


def before(owner: object, name: str, notice: Callable[..., object]) -> None:
    """Have calls of `owner.name` first pass the caller's frame and its arguments to `notice`."""
    original = getattr(owner, name)

    @wraps(original)
    def noticed(*arguments: Any, **options: Any) -> Any:
        notice(sys._getframe().f_back or sys._getframe(), *arguments, **options)
        return original(*arguments, **options)

    # A built-in function that is put in a class does not become a method, and nor may this.
    is_builtin = not hasattr(original, "__get__")
    setattr(owner, name, _Unbound(noticed) if is_builtin else noticed)


def once_imported(patches: dict[str, Callable[[Any], None]]) -> None:
    """Pass each of these modules to its function, now or as soon as it has been imported."""
    machinery, pending = vars(importlib)["_bootstrap"], dict(patches)
    load = machinery._load_unlocked

    def load_and_patch(spec: ModuleSpec) -> object:
        module = load(spec)
        if patch := pending.pop(spec.name, None):
            patch(module)
        return module

    machinery._load_unlocked = load_and_patch
    for name in patches.keys() & sys.modules.keys():
        pending.pop(name)(sys.modules[name])


class _Unbound(staticmethod):  # type: ignore[type-arg]
    def __reduce__(self) -> str:
        return self.__func__.__name__
