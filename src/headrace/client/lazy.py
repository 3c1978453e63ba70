"""Methods whose modules load at their first use, so that a command pays only for its own."""

import os
from collections.abc import Iterable
from importlib import import_module


class LazyModule:
    """Stands for a module in a class body, as in `build = pipeline.build`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, function: str) -> "_LazyMethod":
        return _LazyMethod(self._name, function)


class _LazyMethod:
    """When first looked up, it puts the real function in its own place."""

    def __init__(self, module: str, function: str) -> None:
        self._module, self._function = module, function

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, owner: type | None = None) -> object:
        function = getattr(import_module(self._module), self._function)
        setattr(self._owner, self._name, function)
        return function.__get__(instance, owner)


def lazy_modules(package: str, folders: Iterable[str]) -> dict[str, LazyModule]:
    """A stand-in for each module of a package, by its short name."""
    names = (file.partition(".")[0] for folder in folders for file in os.listdir(folder))
    return {name: LazyModule(f"{package}.{name}") for name in names if name[:1].isalpha()}
