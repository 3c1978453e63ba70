"""A pool of in-memory DuckDB databases. Starting one takes ten times as long as emptying one."""

import os
from contextlib import suppress

import duckdb

from headrace.core.names import Scalar

#: The catalog that a database starts with.
MAIN = "memory"
_SPARE = "__spare"
_KEPT = 4

#: A database, and the settings that it has been given.
Configured = tuple[duckdb.DuckDBPyConnection, dict[str, Scalar]]

_idle: list[Configured] = []
_inherited: list[Configured] = []


def offline_database() -> duckdb.DuckDBPyConnection:
    """A DuckDB that never downloads or loads an extension. Those built in are all it needs."""
    return duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )


def take_database() -> Configured:
    """An empty database, from the pool if it has one. Its cursors must `USE` the main catalog."""
    try:
        return _idle.pop()
    except IndexError:
        return offline_database(), {}


def give_back(
    database: duckdb.DuckDBPyConnection, settings: dict[str, Scalar], attached: list[str]
) -> None:
    """Empty a database and put it in the pool.

    Its cursors must be closed, and it must have no Python functions and no setting but `settings`.
    """
    detach = "".join(f"DETACH {name};" for name in (*attached, MAIN))
    with suppress(duckdb.Error):
        if len(_idle) < _KEPT:
            database.execute(
                f"ATTACH ':memory:' AS {_SPARE}; USE {_SPARE}; {detach}"
                f"ATTACH ':memory:' AS {MAIN}; USE {MAIN}; DETACH {_SPARE}"
            )
            _idle.append((database, settings))
            return
    database.close()


def _after_fork() -> None:
    """Set pooled databases aside: without their threads they can be neither used nor closed."""
    _inherited.extend(_idle)
    _idle.clear()


os.register_at_fork(after_in_child=_after_fork)
