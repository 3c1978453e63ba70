"""Running many small queries side by side, each wholly on the thread that sent it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from headrace.core.errors import Cancelled
from headrace.engine.connection import Connection

_PATIENCE_SECONDS = 0.05


@contextmanager
def without_workers(connection: Connection) -> Iterator[None]:
    """Stop DuckDB's own threads, which cost a small query more than they save it.

    Once no statement has begun for a moment, some query is not small after all. The threads then
    come back for good, and take their share of the queries that are running.
    """
    [(threads, external)] = connection.execute(
        "SELECT current_setting('threads'), current_setting('external_threads')"
    )
    ended = threading.Event()

    def watch() -> None:
        while time.monotonic() - connection.last_began < _PATIENCE_SECONDS:
            if ended.wait(_PATIENCE_SECONDS):
                break
        with suppress(Cancelled):
            connection.tune(external_threads=external)

    connection.tune(external_threads=threads)
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
