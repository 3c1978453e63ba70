"""Reporting an import's progress and notices to the listener."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import duckdb

from headrace.core.results import Event, ImportProgress, ImportStage, Listener, Notice
from headrace.engine.connection import Connection
from headrace.ingest.files.user_file import UserFile

_POLL_SECONDS = 0.25


class Reporter:
    """Hands the listener one event at a time, although progress comes from another thread."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self._lock = listener, threading.Lock()
        self._held: list[str] | None = None

    def __call__(self, event: Event) -> None:
        with self._lock:
            self._listener(event)

    def notify(self, message: str) -> None:
        if self._held is None:
            self(Notice(message))
        else:
            self._held.append(message)

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Hold notices back, and drop them if the work fails."""
        self._held = held = list[str]()
        try:
            yield
        finally:
            self._held = None
        for message in held:
            self.notify(message)


class Meter:
    """Counts the files and bytes of one stage."""

    def __init__(
        self,
        connection: Connection,
        listener: Listener,
        stage: ImportStage,
        files: Sequence[UserFile],
    ) -> None:
        self._connection, self._listener, self._stage = connection, listener, stage
        self._sizes = {file.path: _size(file) for file in files}
        self._totals = (len(files), self.size_of(files))
        self._files = self._bytes = self._within = 0
        self._report()

    def size_of(self, files: Sequence[UserFile]) -> int:
        return sum(self._sizes[file.path] for file in files)

    def within(self, position: int) -> None:
        """Report how many bytes of the current files are done. Raises after Ctrl-C."""
        self._connection.check_cancelled()
        self._advance(position)

    def done(self, files: Sequence[UserFile]) -> None:
        self._connection.check_cancelled()
        self._files += len(files)
        self._bytes += self.size_of(files)
        self._within = 0
        self._report()

    @contextmanager
    def querying(self, files: Sequence[UserFile]) -> Iterator[None]:
        """Report the progress of this thread's queries on the files, then count them as done."""
        size, finished = self.size_of(files), threading.Event()
        with self._connection.cursor() as cursor:
            cursor.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")

        def poll() -> None:
            while not finished.wait(_POLL_SECONDS):
                with suppress(duckdb.Error):
                    self._advance(int(size * cursor.query_progress() / 100))

        poller = threading.Thread(target=poll, daemon=True)
        poller.start()
        try:
            yield
        finally:
            finished.set()
            poller.join()
        self.done(files)

    def _advance(self, position: int) -> None:
        if position > self._within and self._files < self._totals[0]:
            self._within = position
            self._report()

    def _report(self) -> None:
        files, size = self._totals
        done = min(self._bytes + self._within, size)
        self._listener(ImportProgress(self._stage, self._files, files, done, size))


def _size(file: UserFile) -> int:
    try:
        return file.path.stat().st_size
    except OSError:  # Its reader says what is wrong.
        return 0
