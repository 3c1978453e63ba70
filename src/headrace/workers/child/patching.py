"""Seeing calls for which Python raises no audit event."""

import sys
from collections.abc import Callable
from functools import wraps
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


class _Unbound(staticmethod):  # type: ignore[type-arg]
    def __reduce__(self) -> str:
        return self.__func__.__name__
