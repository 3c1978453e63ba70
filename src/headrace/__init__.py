"""Build tables from typed SQL and Python on a lake versioned like git.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that the command
starts quickly and users' Python environments need none of the client's libraries.
"""

import os
from importlib import import_module

__version__ = "0.2.0"

_MODULES = (
    *("assets", "checks", "factories", "functions", "loaders", "refs", "retries"),
    *("standard_expectations", "tasks"),
)

# `headrace.model` is the decorator. Python binds a subpackage to its name on its first import only.
import_module("headrace.model")
del globals()["model"]


def __getattr__(name):
    if name in _MODULES:
        return import_module(f"headrace.{name}")
    module = import_module("headrace.sdk")
    if name not in (*module.__all__, "__all__"):
        module = import_module(_module_of(name))
    globals()[name] = value = getattr(module, name)
    return value


def _module_of(name):
    with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as stub:
        for line in stub:
            if line.endswith(f" as {name}\n"):
                return line.split()[1]
    raise AttributeError(f"module 'headrace' has no attribute {name!r}")
