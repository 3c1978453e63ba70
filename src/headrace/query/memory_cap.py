"""Making allocations fail before the machine runs out of memory, on Linux.

DuckDB's limit counts joins, sorts and aggregates, but not the values that functions such as
`repeat` make. With a cap such a query fails, where the system would kill the whole process.
"""

import resource
import threading
import time
from pathlib import Path

from headrace.core.units import bytes_in
from headrace.engine.databases import offline_database

_USAGE = Path("/proc/self/statm")
_SECONDS_BETWEEN_CHECKS = 0.1


def cap_process_memory() -> None:
    """From now on, at 80% of the machine's memory, or at `ulimit -d` if that is lower."""
    if not _USAGE.exists():
        return
    with offline_database() as database:  # Its default allows for a container's limit.
        [(available,)] = database.execute("SELECT current_setting('memory_limit')").fetchall()
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    budget = _lower(bytes_in(available), soft)
    threading.Thread(target=_hold_to, args=[budget, hard], daemon=True).start()


def _hold_to(budget: int, hard: int) -> None:
    """The system's limit counts addresses, which allocators keep after they free the memory.

    So it must follow them, or one large query would leave no room for any other.
    """
    while True:
        _, resident, _, _, _, mapped, _ = map(int, _USAGE.read_text().split())
        unused = max(mapped - resident, 0) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (_lower(budget + unused, hard), hard))
        time.sleep(_SECONDS_BETWEEN_CHECKS)


def _lower(size: int, limit: int) -> int:
    return size if limit == resource.RLIM_INFINITY else min(size, limit)
