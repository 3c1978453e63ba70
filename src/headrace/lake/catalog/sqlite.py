"""The catalog as one SQLite file in WAL mode, where readers never wait for writers."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from headrace.core.errors import LakeError
from headrace.lake.catalog.interface import (
    FORMAT_VERSION,
    LAST,
    Move,
    Record,
    Records,
    check_format,
)
from headrace.lake.storage.locks import held_folder, is_held, locked

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE objects (id TEXT PRIMARY KEY, written REAL NOT NULL, body BLOB NOT NULL);
CREATE TABLE refs (name TEXT PRIMARY KEY, target TEXT NOT NULL);
CREATE TABLE records (
    kind TEXT, key TEXT, written REAL NOT NULL, body BLOB NOT NULL, PRIMARY KEY (kind, key)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SECONDS_TO_WAIT_FOR_A_WRITER = 60
#: With exclusive locking that locks nothing, SQLite builds the index of a WAL in memory.
_PRIVATE_INDEX = "ro&vfs=unix-none"


def check_writable(path: Path) -> None:
    """Raise with the cause if this user cannot write to the catalog."""
    if barred := _unwritable(path):
        is_mount = os.statvfs(barred).f_flag & os.ST_RDONLY
        cause = "its file system is mounted so" if is_mount else f"you may not write to {barred}"
        raise LakeError(
            f"The lake at {path.parent} is read-only: {cause}. Change that, or work on a copy, "
            "which `headrace lake copy` makes."
        )


def _unwritable(path: Path) -> Path | None:
    return next((each for each in (path.parent, path) if not os.access(each, os.W_OK)), None)


def _reading_mode(path: Path) -> str:
    """The mode in which to open a read-only catalog. A normal open would create WAL files."""
    if not os.path.exists(f"{path}-wal"):
        return "ro&immutable=1"
    return "ro" if os.path.exists(f"{path}-shm") else _PRIVATE_INDEX


class SqliteCatalog:
    def __init__(self, path: Path, mode: str = "rw") -> None:
        self._path = path
        self._format = FORMAT_VERSION
        self._lock = threading.Lock()
        with self._errors():
            self._db = sqlite3.connect(
                f"{path.as_uri()}?mode={mode}",
                uri=True,
                timeout=_SECONDS_TO_WAIT_FOR_A_WRITER,
                isolation_level="IMMEDIATE",
                check_same_thread=False,
            )
            if mode == _PRIVATE_INDEX:
                self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._db.execute("PRAGMA synchronous = FULL")

    @classmethod
    def create(cls, path: Path, mode: str = "rwc") -> Self:
        catalog = cls(path, mode)
        with catalog._errors():
            catalog._db.executescript(_SCHEMA)
        return catalog

    @classmethod
    def open(cls, path: Path) -> Self:
        catalog = cls(path, _reading_mode(path) if _unwritable(path) else "rw")
        try:
            [(catalog._format,)] = catalog._read("PRAGMA user_version")
            check_format(catalog._format, path.parent)
        except LakeError:
            catalog.close()
            raise
        return catalog

    def identity(self) -> str:
        return str(self._path.stat().st_ino)

    def clock_lead(self) -> float:
        return 0.0

    def objects(self, ids: Collection[str]) -> dict[str, bytes]:
        sql = "SELECT id, body FROM objects WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self._read(sql, json.dumps(list(ids))))

    def object_times(self, prefix: str = "") -> dict[str, float]:
        sql = "SELECT id, written FROM objects WHERE id >= ? AND id < ?"
        return dict(self._read(sql, prefix, prefix + LAST))

    def records(self, kind: str, keys: Collection[str]) -> dict[str, bytes]:
        sql = (
            "SELECT key, body FROM records "
            "WHERE kind = ? AND key IN (SELECT value FROM json_each(?))"
        )
        return dict(self._read(sql, kind, json.dumps(list(keys))))

    def scan(self, kind: str, prefix: str = "") -> list[Record]:
        sql = (
            "SELECT key, body, written FROM records "
            "WHERE kind = ? AND key >= ? AND key < ? ORDER BY key"
        )
        return list(map(Record._make, self._read(sql, kind, prefix, prefix + LAST)))

    def refs(self) -> dict[str, str]:
        return dict(self._read("SELECT name, target FROM refs ORDER BY name"))

    def ref(self, name: str) -> str | None:
        rows = self._read("SELECT target FROM refs WHERE name = ?", name)
        return str(rows[0][0]) if rows else None

    def write(
        self, objects: Mapping[str, bytes], records: Records, moves: Sequence[Move] = ()
    ) -> bool:
        with self._transaction():
            if not all(map(self._move, moves)):
                self._db.rollback()
                return False
            now = time.time()
            self._db.executemany(
                "INSERT INTO objects VALUES (?, ?, ?) "
                "ON CONFLICT DO UPDATE SET written = excluded.written",
                [(key, now, body) for key, body in objects.items()],
            )
            self._change(records)
        return True

    def forget(self, ids: Collection[str], records: Records, before: float) -> None:
        with self._transaction():
            self._db.executemany(
                "DELETE FROM objects WHERE id = ? AND written < ?", [(key, before) for key in ids]
            )
            self._change(records)
        # Erase the deleted data from free pages and the WAL. If that is busy, the next `gc` does
        # it.
        with self._lock, suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA busy_timeout = 1000")
            try:
                self._db.execute("VACUUM")
                self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._db.execute(f"PRAGMA busy_timeout = {_SECONDS_TO_WAIT_FOR_A_WRITER * 1000}")

    def gate(self, exclusive: bool = False) -> AbstractContextManager[None]:
        return locked(self._path.parent, shared=not exclusive)

    @contextmanager
    def lease(self, name: str) -> Iterator[None]:
        with held_folder(self._path.with_name("leases") / f"{time.time()} {name}"):
            yield

    def leases(self) -> dict[str, float]:
        held = filter(is_held, self._path.parent.glob("leases/*"))
        return {name: float(began) for began, name in (each.name.split(" ") for each in held)}

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._errors(), self._db:
            if self._format < FORMAT_VERSION:
                self._db.execute("BEGIN IMMEDIATE")
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield

    def _move(self, move: Move) -> bool:
        if move.old is None:
            sql = "INSERT OR IGNORE INTO refs VALUES (:ref, :new)"
        elif move.new is None:
            sql = "DELETE FROM refs WHERE name = :ref AND target = :old"
        else:
            sql = "UPDATE refs SET target = :new WHERE name = :ref AND target = :old"
        return self._db.execute(sql, move._asdict()).rowcount == 1

    def _change(self, records: Records) -> None:
        now = time.time()
        self._db.executemany(
            "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)",
            [(*key, now, body) for key, body in records.items() if body is not None],
        )
        self._db.executemany(
            "DELETE FROM records WHERE kind = ? AND key = ?",
            [key for key, body in records.items() if body is None],
        )

    def close(self) -> None:
        with self._errors():
            self._db.close()

    def _read(self, sql: str, *values: str) -> list[Any]:
        with self._errors():
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY:
                    check_writable(self._path)
                # A disk with no room for the WAL's index is only an "I/O error" to SQLite.
                hint = " If the disk is full, free some space." if "disk" in str(error) else ""
                raise LakeError(f"Cannot use the catalog {self._path}: {error}.{hint}") from error
