"""A pool of in-memory DuckDB databases. Starting one takes ten times as long as emptying one."""

import os
import threading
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
_starting: list[threading.Thread] = []


def offline_database() -> duckdb.DuckDBPyConnection:
    """A DuckDB that never downloads or loads an extension. Those built in are all it needs."""
    return duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )


def start_database() -> None:
    """Have another thread put a database in the pool, for a caller that will soon need one."""
    if not (_idle or _starting):
        thread = threading.Thread(target=lambda: _idle.append((offline_database(), {})))
        thread.start()
        _starting.append(thread)


def _await_start() -> None:
    for thread in list(_starting):
        thread.join()
    _starting.clear()


def take_database() -> Configured:
    """An empty database, from the pool if it has one. Its cursors must `USE` the main catalog."""
    _await_start()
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


os.register_at_fork(before=_await_start, after_in_child=_after_fork)
