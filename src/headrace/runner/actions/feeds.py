"""Loading the sources that say where they come from, and so have no loader function."""

import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack

from msgspec.structs import replace

from headrace.core.errors import DataError, HeadraceError
from headrace.core.results import Event, ImportProgress, Notice
from headrace.engine.session import Session
from headrace.ingest.databases import open_database
from headrace.ingest.databases.database import SourceDatabase
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.actions import Feed, Load
from headrace.pipeline.csv_options import with_yaml_keys
from headrace.pipeline.placeholders import with_values

Notify = Callable[[str], None]


class Feeds(ExitStack):
    """Keeps one connection for each database, so that its tables are read at one moment."""

    def __init__(self, reload: bool) -> None:
        super().__init__()
        self._reload = reload
        self._databases: dict[str, SourceDatabase | HeadraceError | None] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def load(
        self, session: Session, load: Load, table: TableVersion | None, notify: Notify
    ) -> TableVersion:
        """The table after the load."""
        feed = load.feed
        assert feed
        address = with_values(feed.address)
        load = replace(load, restarts=self._reload)
        with self._locks[address]:
            if database := self._database(address, session):
                from headrace.ingest.databases.mirror import mirror

                return mirror(database, session, load, table, notify)
        return _from_files(session, load, feed, table, notify)

    def _database(self, address: str, session: Session) -> SourceDatabase | None:
        """One that is down is tried once, so that all of its tables fare alike."""
        if address not in self._databases:
            try:
                self._databases[address] = opened = open_database(address, session.root)
                if opened:
                    self.callback(opened.close)
            except HeadraceError as error:
                self._databases[address] = error
        if isinstance(database := self._databases[address], HeadraceError):
            raise database
        return database


def _from_files(
    session: Session, load: Load, feed: Feed, table: TableVersion | None, notify: Notify
) -> TableVersion:
    from headrace.ingest.file_feed.load import FileLoad
    from headrace.ingest.progress import Reporter

    if load.strategy == "append" and load.unique_key:
        raise DataError('An append from files takes no "unique_key". Use write_strategy merge.')

    def listener(event: Event) -> None:
        if isinstance(event, ImportProgress) and event.stage == "downloading":
            session.check_cancelled()
        if isinstance(event, Notice):
            notify(with_yaml_keys(event.message))

    try:
        return FileLoad(session, load, feed, Reporter(listener)).apply(table)
    except DataError as error:
        problems = (replace(p, message=with_yaml_keys(p.message)) for p in error.problems)
        raise DataError(*problems) from error
