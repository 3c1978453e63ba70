"""Bringing a destination up to a commit: which tables to send, and which of their rows."""

from collections.abc import Sequence

from msgspec.structs import replace

from headrace.core.errors import ExportError
from headrace.core.names import TableName, fold
from headrace.engine import types
from headrace.export.changes import change_since, content_of
from headrace.export.writer import ExportContext, Receipt, Transfer, Writer, not_ours
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.exports import Exported, ExportedTable
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import by_name, names_and_types


class Sync:
    """One export of a commit. `export` identifies the declared export, if it is one."""

    def __init__(
        self, context: ExportContext, writer: Writer, snapshot: Snapshot, export: str | None
    ) -> None:
        self._context, self._writer = context, writer
        self._snapshot, self._export = snapshot, export
        self._receipts = writer.receipts()

    def run(self, tables: Sequence[TableName]) -> Exported:
        """Send what differs, and commit it all at once."""
        writer = self._writer
        self._check_names(tables)
        transfers = list(map(self._transfer, tables))
        pending = [each for each in transfers if not self._is_current(each)]
        if not writer.keeps_tables and (pending or len(self._receipts) != len(transfers)):
            pending = transfers
        # A change of columns may make readers wait, so those tables go last.
        reshaped = [each for each in pending if self._needs_reshaping(each)]
        done = {each.table: self._send(each) for each in pending if each not in reshaped}
        if reshaped:
            writer.reshape(reshaped)
            done |= {each.table: self._send(each) for each in reshaped}
        dropped = self._drop_removed({each.name for each in transfers})
        if done or dropped:
            writer.commit()
        results = (
            done.get(each.table) or ExportedTable(str(each.table), each.name, "unchanged")
            for each in transfers
        )
        return Exported(str(self._context.destination), self._snapshot.id, (*results, *dropped))

    def _check_names(self, tables: Sequence[TableName]) -> None:
        taken: dict[str, TableName] = {}
        for table in tables:
            name = self._writer.name_of(table)
            if (other := taken.setdefault(fold(name), table)) != table:
                raise ExportError(f"{other} and {table} would both be named {name}. Rename one.")

    def _transfer(self, table: TableName) -> Transfer:
        session, name = self._context.session, self._writer.name_of(table)
        entry = self._snapshot.entry(table)
        version = self._snapshot.version(entry)
        assert entry and version
        rows = session.scan(version)
        if version.view:
            documented = by_name(version.columns)
            for column in rows.columns:
                types.in_parquet(column)  # It refuses the types that have no exact form.
            columns = (replace(c, doc=documented.get(fold(c.name), c).doc) for c in rows.columns)
            rows = rows._replace(columns=tuple(columns))
        held = self._receipts.get(name)
        receipt = Receipt(
            table,
            self._snapshot.id,
            entry.version,
            content_of(version, self._snapshot, session),
            digest(names_and_types(rows.columns)),
            digest(version.description, [column.doc for column in rows.columns]),
            self._export or (held.export if held else None),
        )
        return Transfer(name, rows, version.description, receipt, self._previous(table, name))

    def _previous(self, table: TableName, name: str) -> Receipt | None:
        """The receipt to go on from. Raises if the name is taken by what is not ours to replace."""
        context, writer, held = self._context, self._writer, self._receipts.get(name)
        where = f"{name} in {context.destination}"
        if held and held.table == table and writer.is_intact(held):
            return held
        if context.replace or not writer.exists(table):
            return None
        if not held or not writer.restores:
            raise not_ours(where)
        if held.table != table:
            raise ExportError(
                f"{where} holds {held.table}. To put {table} in its place, run `headrace export` "
                "with --replace."
            )
        context.notify(f"{where} was changed there since the last export, so it is sent whole.")
        return None

    def _is_current(self, transfer: Transfer) -> bool:
        old, new = transfer.previous, transfer.receipt
        if not old or not new.content:
            return False
        # The next change is found from `version`, so that must follow a compaction too.
        version = old.version if self._writer.takes_changes else new.version
        return replace(old, commit=new.commit, version=version, signature="") == new

    def _needs_reshaping(self, transfer: Transfer) -> bool:
        if transfer.previous:
            return transfer.previous.layout != transfer.receipt.layout
        return self._writer.exists(transfer.table)

    def _send(self, transfer: Transfer) -> ExportedTable:
        writer, table = self._writer, str(transfer.table)
        if writer.takes_changes:
            change = change_since(transfer, self._snapshot, self._context.session)
            if change and writer.patch(transfer, change):
                added, removed = change.added.count, change.removed.count
                return ExportedTable(table, transfer.name, "changes", added, removed)
        version = self._snapshot.store.get(transfer.receipt.version, TableVersion)
        with self._context.session.copying(sum(each.size for each in version.manifests)):
            return ExportedTable(table, transfer.name, "whole", writer.replace(transfer))

    def _drop_removed(self, sent: set[str]) -> list[ExportedTable]:
        """A declared export drops the tables that it sent, once this lake has removed them."""
        writer, snapshot, dropped = self._writer, self._snapshot, []
        for name, held in self._receipts.items():
            if not (writer.keeps_tables and self._export and held.export == self._export):
                continue
            if name in sent or name != writer.name_of(held.table):
                continue
            entry = snapshot.entry(held.table)
            is_kept = entry and writer.name_of(entry.name) == name  # Its letter case may change.
            if is_kept or not snapshot.store.has(held.commit):
                continue
            if writer.is_intact(held) and writer.drop(held.table):
                dropped.append(ExportedTable(str(held.table), name, "dropped"))
            else:
                self._context.notify(
                    f"{held.table} is gone from the lake, but stays in {self._context.destination} "
                    "as it was changed there or a view reads it. Drop it there."
                )
        return dropped
