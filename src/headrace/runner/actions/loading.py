"""The tables that a run's loaders write, whatever gives them their rows."""

from collections.abc import Collection, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.lake.format.objects import Owner, TableVersion
from headrace.lake.versioning.irreplaceable_rows import BY_STATEMENTS, DLT_STATE, STRATEGY
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.actions import Action, ActionOutcome, Load
from headrace.runner.actions.feeds import Feeds, Notify
from headrace.runner.actions.returned_rows import Extracted, with_extracted, with_rows
from headrace.runner.actions.statements import Written
from headrace.runner.actions.stored_results import Payloads


class Loading:
    def __init__(self, base: Snapshot, owner: Owner, payloads: Payloads, reload: bool) -> None:
        self._base, self._owner, self._payloads, self._reload = base, owner, payloads, reload
        self.feeds = Feeds(reload)
        #: The tables that differ from the base commit's.
        self.changed: Written = {}

    def before(self, load: Load) -> TableVersion | None:
        """The loader's table as the run found it."""
        table = self._base.get(load.table)
        return None if table and table.view else table

    def dlt_state(self, load: Load) -> str | None:
        """A load that starts anew, or replaces its table, must not go on from an old cursor."""
        table = None if self._reload or load.strategy == "table" else self.before(load)
        state: str | None = table.properties.get(DLT_STATE) if table else None
        return state and self._payloads.resolved(state)

    def write(
        self, action: Action, session: Session, outcome: ActionOutcome, notify: Notify, own: Written
    ) -> int | None:
        """Write what the loader's function gave, or its address has. Returns the table's rows.

        `own` is what the loader's statements wrote.
        """
        load = action.load
        assert load
        before = own.get(load.table, self.before(load))
        if load.feed:
            table = self.feeds.load(session, load, before, notify)
        elif isinstance(outcome.payload, dict):
            extracted = msgspec.convert(outcome.payload, Extracted)
            state = self._payloads.concealed(replace(outcome, payload=extracted.state)).payload
            extracted = replace(extracted, state=state)
            table = with_extracted(session, before, extracted, load, self._reload)
        else:
            table = with_rows(session, before, outcome.payload, load)
        return self._keep(action, load, table, own)

    def adopt(self, action: Action, own: Written, ran_statements: bool) -> int | None:
        """As `write`, for a loader that gave no rows, and so is to have written its table."""
        load = action.load
        assert load
        table = own.get(load.table, self._base.get(load.table))
        had = table and table.properties.get(STRATEGY) == BY_STATEMENTS
        if load.strategy or not table or not (ran_statements or had):
            cause = "has a write_strategy" if load.strategy else f"wrote no table {load.table}"
            raise DataError(
                f"It returned no rows, and {cause}. Return or yield the rows, or a dlt source, or "
                "ctx.skip(...). Or write ctx.destination with ctx.execute_sql, and set no strategy."
            )
        properties = table.properties | {STRATEGY: BY_STATEMENTS}
        return self._keep(action, load, replace(table, properties=properties), own)

    def _keep(self, action: Action, load: Load, table: TableVersion, own: Written) -> int | None:
        table = replace(table, description=action.description, owner=self._owner, fingerprint=None)
        own.pop(load.table, None)
        if table != self._base.get(load.table):
            self.changed[load.table] = table
        return table.rows

    def undo_siblings(
        self, actions: Sequence[Action], kept: Collection[TableName]
    ) -> Iterator[tuple[Action, Action]]:
        """Keep a database's tables at one moment, when some of its loads (`kept`) have failed.

        Yields each load with `on_error: keep` that is undone, and the one whose failure caused it.
        """
        mirrors = [
            (action, load, load.feed.address)
            for action in actions
            if (load := action.load) and load.on_error == "keep" and load.feed and load.feed.table
        ]
        failed = {address: action for action, _, address in mirrors if action.key in kept}
        for action, load, address in mirrors:
            if address in failed and self.before(load) and self.changed.pop(load.table, None):
                yield action, failed[address]
