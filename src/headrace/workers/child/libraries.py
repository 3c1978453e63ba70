"""The common data libraries, whose behaviour Headrace knows.

They are safe to import before a fork. They use the clock and random ids only for their own
bookkeeping, and take their settings from variables with known prefixes.
"""

import ast
import importlib
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import FrameType

#: Each library, with the prefixes of the variables that it reads, also from native code.
KNOWN: dict[str, tuple[str, ...]] = {
    "duckdb": ("DUCKDB_",),
    "geopandas": (),
    "joblib": (),
    "lightgbm": (),
    "numpy": ("NPY_", "NUMPY_"),
    "pandas": ("PANDAS_",),
    "polars": ("POLARS_",),
    "pyarrow": ("ARROW_", "PYARROW_"),
    "scipy": ("SCIPY_",),
    "shapely": (),
    "sklearn": ("SKLEARN_",),
    "statsmodels": (),
    "threadpoolctl": (),
    "tqdm": (),
    "xgboost": (),
}
#: Importing one of these changes how its library behaves, or starts threads.
_WITH_EFFECTS = {"experimental", "conftest", "tests", "__main__"}
_STANDARD_LIBRARY = os.path.join(sysconfig.get_path("stdlib"), "")


def preload(modules: Iterable[str]) -> None:
    """Import those that belong to a known library. The job reports any that fails."""
    for name in modules:
        parts = name.split(".")
        if name not in sys.modules and parts[0] in KNOWN and _WITH_EFFECTS.isdisjoint(parts):
            with suppress(Exception):
                importlib.import_module(name)


@lru_cache(maxsize=256)
def imported_by(source: str) -> tuple[str, ...]:
    """The modules that a file's import statements name."""
    names: list[str] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return tuple(names)


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_standard(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file.startswith(("<frozen", _STANDARD_LIBRARY)) and "-packages" not in file


def is_starting_up(frame: FrameType) -> bool:
    """Whether a known library or a standard module is being imported."""
    return any(
        each.f_code.co_name == "<module>" and (package_of(each) in KNOWN or is_standard(each))
        for each in callers(frame)
    )


def is_bookkeeping(frame: FrameType) -> bool:
    """Whether a call comes from a known library, directly or through the standard library."""
    origin = next((each for each in callers(frame) if not is_standard(each)), None)
    return not origin or package_of(origin) in KNOWN or is_starting_up(frame)
