"""Finding a project's providers, and setting them up for the function that asks for them."""

import inspect
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from importlib import import_module
from typing import Any

from headrace.sdk.actions import Function
from headrace.sdk.connection import ContextError

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Providers:
    """`ctx.providers`. Leaving its `with` block tears down those that were used, last first."""

    def __init__(self, paths: Sequence[str], ctx: object = None) -> None:
        self._paths, self._ctx = paths, ctx
        self._ready: dict[str, Any] = {}
        self._teardowns = ExitStack()

    def __enter__(self) -> "Providers":
        return self

    def __exit__(self, *_: object) -> None:
        self._teardowns.close()

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __getitem__(self, name: str) -> Any:
        if name not in self._ready:
            provider = configured(self, name)
            provider.setup(self._ctx)
            self._teardowns.callback(provider.teardown)
            self._ready[name] = provider
        return self._ready[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._classes else default

    @cached_property
    def _classes(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for path in self._paths:
            from headrace.sdk.providers import Provider

            module = import_module(path.removesuffix(".py").replace("/", "."))
            for _, each in inspect.getmembers(module, inspect.isclass):
                is_own = each.__module__ == module.__name__ and not inspect.isabstract(each)
                if is_own and issubclass(each, Provider):
                    first = found.setdefault(each.name(), each)
                    if first is not each:
                        raise ContextError(
                            f"{first.__module__}.{first.__name__} and {module.__name__}."
                            f'{each.__name__} are both the provider "{each.name()}". Rename one.'
                        )
        return found


def configured(providers: Providers, name: str) -> Any:
    """A provider with its settings, not yet set up."""
    if name not in providers._classes:
        known = f"Its providers are {', '.join(providers)}." if providers._classes else ""
        advice = known or "Define it under providers/."
        raise ContextError(f'The project has no provider "{name}". {advice}')
    from pydantic import ValidationError

    try:
        return providers._classes[name]()
    except ValidationError as error:  # Its own message would show the values, which may be secret.
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
        raise ContextError(
            f"The provider {name} lacks valid settings, which come from the environment variables "
            f"of their names. {' '.join(faults)}"
        ) from None


def parameters_of(function: Function) -> dict[str, bool]:
    """Whether each named parameter is required."""
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default is p.empty for p in parameters if p.kind not in _VARIADIC}


def wanted(names: Collection[str], providers: Providers) -> list[str]:
    """Those of these parameters that take a provider. With none, no provider's file is imported."""
    return [name for name in names if name in providers]
