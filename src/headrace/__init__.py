"""Build tables from typed SQL and Python on a lake versioned like git.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that the command
starts quickly and users' Python environments need none of the client's libraries.
"""

import os
from importlib import import_module

__version__ = "0.2.0"

_MODULES = (
    *("assets", "checks", "factories", "functions", "hooks", "loaders", "materializations"),
    *("providers", "refs", "retries", "standard_expectations", "tasks"),
)
with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as _stub:
    #: Each name's module, from the stub's lines `from MODULE import NAME as NAME`.
    _HOMES = {words[-1]: words[1] for words in map(str.split, _stub) if words[4:5] == ["as"]}


def __getattr__(name):
    if name in _MODULES:
        return import_module(f"headrace.{name}")
    home = import_module(_HOMES.get(name, "headrace.sdk"))
    if name in _HOMES or name in (*home.__all__, "__all__"):
        return getattr(home, name)
    raise AttributeError(f"module 'headrace' has no attribute {name!r}")
