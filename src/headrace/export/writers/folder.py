"""A folder of Parquet or CSV files, as `NAMESPACE/TABLE.parquet`.

New files go into a second folder, which gets hard links to all other files and is then swapped in.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from headrace.core.errors import ExportError
from headrace.core.names import TableName, literal, quote
from headrace.engine import types
from headrace.engine.rows import subquery
from headrace.export.staging import keep_access, put_folder, staging
from headrace.export.values import Conversion, as_text, explained
from headrace.export.writer import ExportContext, Receipt, Transfer, Writer, fitted
from headrace.lake.storage.checksums import file_checksum
from headrace.lake.storage.folder import sync
from headrace.lake.storage.interface import in_parallel
from headrace.pipeline.schema import Column

#: The receipts, by the paths of their files.
_RECEIPTS = ".headrace-export"
_LONGEST_NAME = 240
#: A folder with more files of other programs, such as a home folder, is not one to swap.
_MOST_OTHER_FILES = 1000


@contextmanager
def opened(context: ExportContext) -> Iterator[Writer]:
    folder, lake = Path(str(context.destination)), context.session.lake.address
    if folder.is_file():
        raise ExportError(
            f"{folder} is a file. Name a folder, or a .duckdb, .sqlite or .xlsx file."
        )
    for kept in (context.session.root, Path.cwd(), lake):
        if isinstance(kept, Path) and kept.is_relative_to(folder):
            raise ExportError(
                f"An export replaces its folder, and {folder} holds the project, the lake or the "
                f"current folder. Name a folder of its own, such as {folder / 'exported'}."
            )
    with staging(folder) as scratch:
        yield FolderWriter(context, folder, scratch / "new")


class FolderWriter(Writer):
    restores = False  # Someone may have saved a file of their own under the same name.

    def __init__(self, context: ExportContext, folder: Path, draft: Path) -> None:
        self._session, self._format = context.session, context.destination.kind
        self._folder, self._draft = folder, draft
        self._receipts: dict[str, Receipt] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            content = (folder / _RECEIPTS).read_bytes()
            self._receipts = msgspec.json.decode(content, type=dict[str, Receipt])
        self._outdated = {_RECEIPTS}
        limit = _MOST_OTHER_FILES + 2 * len(self._receipts)
        if any(islice(folder.rglob("*"), limit, None)):
            raise ExportError(f"{folder} holds many other files. Export to a folder of its own.")
        draft.mkdir()

    def name_of(self, table: TableName) -> str:
        namespace, name = (fitted(part, _LONGEST_NAME) for part in (table.namespace, table.name))
        return f"{namespace}/{name}.{self._format}"

    def receipts(self) -> dict[str, Receipt]:
        return {name: r for name, r in self._receipts.items() if name == self.name_of(r.table)}

    def exists(self, table: TableName) -> bool:
        return os.path.lexists(self._folder / self.name_of(table))

    def is_intact(self, receipt: Receipt) -> bool:
        path = self._folder / self.name_of(receipt.table)
        stamp, _, checksum = receipt.signature.rpartition(" ")
        return path.is_file() and (_stamp(path) == stamp or file_checksum(path) == checksum)

    def replace(self, transfer: Transfer) -> int:
        path, columns = self._draft / transfer.name, transfer.rows.columns
        if (self._folder / transfer.name).is_dir() or (
            self._folder / path.parent.name
        ).is_symlink():
            raise ExportError(f"{self._folder / transfer.name} is a folder or lies behind a link.")
        path.parent.mkdir(exist_ok=True)
        is_csv = self._format == "csv"
        conversions = list(map(_in_csv if is_csv else _in_parquet, columns))
        values = (
            f"{v.checked} AS {quote(c.name)}" for c, v in zip(columns, conversions, strict=True)
        )
        select = f"SELECT {', '.join(values)} FROM {subquery(transfer.rows.sql)}"
        options = "FORMAT csv, HEADER" if is_csv else f"FORMAT parquet{_metadata(transfer)}"
        with explained(self._session, transfer, conversions):
            [(count,)] = self._session.execute(
                f"COPY ({select}) TO {literal(str(path))} ({options})"
            )
        keep_access(self._folder / transfer.name, path)
        signature = f"{_stamp(path)} {file_checksum(path)}"
        self._receipts[transfer.name] = replace(transfer.receipt, signature=signature)
        self._outdated.add(transfer.name)
        return int(count)

    def drop(self, table: TableName) -> bool:
        del self._receipts[name := self.name_of(table)]
        self._outdated.add(name)
        return True

    def commit(self) -> None:
        (self._draft / _RECEIPTS).write_bytes(msgspec.json.encode(self._receipts))
        in_parallel(sync, filter(Path.is_file, self._draft.rglob("*")))
        self._carry_over(self._folder, self._draft)
        for folder, _, _ in os.walk(self._draft):
            keep_access(self._folder / os.path.relpath(folder, self._draft), Path(folder))
            sync(Path(folder))
        put_folder(self._draft, self._folder)
        self._carry_over(self._draft, self._folder)  # What another program made meanwhile.

    def _carry_over(self, old: Path, new: Path) -> None:
        """Give the new folder all that it lacks of the old one, except the outdated files."""
        for path in old.rglob("*"):
            name = path.relative_to(old).as_posix()
            if name in self._outdated or os.path.lexists(new / name):
                continue
            if path.is_dir() and not path.is_symlink():
                (new / name).mkdir()
                continue
            try:
                os.link(path, new / name, follow_symlinks=False)
            except OSError:  # It is another user's, or the file system has no hard links.
                shutil.copy2(path, new / name, follow_symlinks=False)


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _in_csv(column: Column) -> Conversion:
    return Conversion("", as_text(column))


def _in_parquet(column: Column) -> Conversion:
    kind, value = types.in_parquet(column), types.outgoing(column, types.in_parquet)
    if "HUGEINT" not in column.type:
        return Conversion(kind, value)
    unfit = f"{quote(column.name)} IS NOT NULL AND try({value}) IS NULL"
    return Conversion(kind, value, unfit, "Parquet keeps 38 digits. Cast the column to VARCHAR.")


def _metadata(transfer: Transfer) -> str:
    """The descriptions, as an option that stores them in the file's key-value metadata."""
    docs = {f"description.{column.name}": column.doc for column in transfer.rows.columns}
    pairs = [
        f"{quote(key)}: {literal(text)}"
        for key, text in {"description": transfer.description, **docs}.items()
        if text
    ]
    return f", KV_METADATA {{{', '.join(pairs)}}}" if pairs else ""
