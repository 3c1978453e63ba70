"""Audits, contracts, comparisons and freshness.

Users import the decorator for Python checks from here. That loads only the SDK, and only then.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.sdk.actions import check
    from headrace.sdk.contexts import CheckContext

__all__ = ["CheckContext", "check"]

_HOMES = {"check": "headrace.sdk.actions", "CheckContext": "headrace.sdk.contexts"}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
