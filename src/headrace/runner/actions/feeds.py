"""Loading the sources that say where they come from, and so have no loader function."""

import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.engine.session import Session
from headrace.ingest.feed import Database, open_database
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.actions import Load
from headrace.pipeline.env_vars import with_values
from headrace.write.strategies.load import load_rows


class Feeds(ExitStack):
    """Keeps one connection for each database, so that its tables are read at one moment."""

    def __init__(self, reload: bool) -> None:
        super().__init__()
        self._reload = reload
        self._databases: dict[str, Database | None] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def load(
        self,
        session: Session,
        load: Load,
        table: TableVersion | None,
        notify: Callable[[str], None],
    ) -> TableVersion:
        """The table after the load."""
        assert load.feed
        address = with_values(load.feed.address)
        load = replace(load, restarts=self._reload)
        with self._locks[address]:
            if not (database := self._database(address, session)):
                raise DataError("Its address is not that of a database.")
            known = None if load.replaces or load.restarts else table
            change = database.changes(session, load, known, notify)
        # The database's row is the right one, even if its cursor has gone back.
        load = replace(load, cursor_column=None) if load.strategy == "merge" else load
        return load_rows(session, table, change.rows, load, change.deleted)

    def _database(self, address: str, session: Session) -> Database | None:
        if address not in self._databases:
            self._databases[address] = database = open_database(address, session.root)
            if database:
                self.callback(database.close)
        return self._databases[address]
