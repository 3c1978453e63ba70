"""A pool of in-memory DuckDB databases. Starting one takes ten times as long as emptying one."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

import duckdb

from headrace.core.names import Scalar, literal

#: The catalog that a database starts with.
MAIN = "memory"
#: What every connection sets.
FIXED_SETTINGS: dict[str, Scalar] = {
    "errors_as_json": True,
    "python_enable_replacements": False,
    # Other writers leave NaN out of Parquet's bounds, and filters would then lose rows.
    "parquet_can_have_nan": True,
    "Calendar": "gregorian",
}
_SPARE = "__spare"
_KEPT = 4

#: A database, and the settings that it has been given.
Configured = tuple[duckdb.DuckDBPyConnection, dict[str, Scalar]]

_idle: list[Configured] = []
_inherited: list[Configured] = []
#: The threads that are about to put a database in the pool.
_supplying: list[threading.Thread] = []


def offline_database() -> duckdb.DuckDBPyConnection:
    """A DuckDB that never downloads or loads an extension. Those built in are all it needs."""
    return duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )


def setting(settings: dict[str, Scalar]) -> str:
    """The statements that give a whole database these settings."""
    return ";".join(f"SET GLOBAL {name} = {literal(value)}" for name, value in settings.items())


def start_database() -> None:
    """Have another thread put a database in the pool, for a caller that will soon need one."""

    def start() -> None:
        database = offline_database()
        database.execute(setting(FIXED_SETTINGS))  # The first statement also builds the parser.
        _idle.append((database, dict(FIXED_SETTINGS)))

    if not (_idle or any(thread.is_alive() for thread in _supplying)):
        supply_in_background(start)


def supply_in_background(work: Callable[[], object]) -> None:
    """Do work that may leave a database in the pool, while the caller goes on without one."""
    (thread := threading.Thread(target=work)).start()
    _supplying.append(thread)


def _await_supply() -> None:
    for thread in list(_supplying):
        thread.join()
        with suppress(ValueError):  # Another thread has waited for it too.
            _supplying.remove(thread)


def take_database() -> Configured:
    """An empty database, from the pool if it has one. Its cursors must `USE` the main catalog."""
    _await_supply()
    try:
        return _idle.pop()
    except IndexError:
        return offline_database(), {}


def give_back(
    database: duckdb.DuckDBPyConnection,
    settings: dict[str, Scalar],
    attached: list[str],
    tuned: set[str],
) -> None:
    """Empty a database, reset the settings that were `tuned`, and put it in the pool.

    Its cursors must be closed, and it must have no Python functions and no setting but `settings`.
    """
    detach = "".join(f"DETACH {name};" for name in (*attached, MAIN))
    reset = "".join(f"RESET GLOBAL {name};" for name in tuned)
    with suppress(duckdb.Error):
        if len(_idle) < _KEPT:
            database.execute(
                f"{reset}ATTACH ':memory:' AS {_SPARE}; USE {_SPARE}; {detach}"
                f"ATTACH ':memory:' AS {MAIN}; USE {MAIN}; DETACH {_SPARE}"
            )
            _idle.append((database, {k: v for k, v in settings.items() if k not in tuned}))
            return
    database.close()


def _after_fork() -> None:
    """Set pooled databases aside: without their threads they can be neither used nor closed."""
    _inherited.extend(_idle)
    _idle.clear()


os.register_at_fork(before=_await_supply, after_in_child=_after_fork)
