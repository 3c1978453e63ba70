"""The catalog as one SQLite file in WAL mode, where readers never wait for writers."""

import json
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from headrace.graph.errors import LakeError
from headrace.lake.catalog import FORMAT_VERSION

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE objects (id TEXT PRIMARY KEY, body BLOB NOT NULL, written REAL NOT NULL);
CREATE TABLE refs (name TEXT PRIMARY KEY, target TEXT NOT NULL);
CREATE TABLE records (
    kind TEXT, key TEXT, body BLOB NOT NULL, written REAL NOT NULL, PRIMARY KEY (kind, key)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SECONDS_TO_WAIT_FOR_A_WRITER = 60


class SqliteCatalog:
    def __init__(self, path: Path, mode: str = "rw") -> None:
        self._path = path
        self._lock = threading.Lock()
        with self._errors():
            self._db = sqlite3.connect(
                f"{path.as_uri()}?mode={mode}",
                uri=True,
                timeout=_SECONDS_TO_WAIT_FOR_A_WRITER,
                isolation_level="IMMEDIATE",
                check_same_thread=False,
            )
            self._db.execute("PRAGMA synchronous = FULL")

    @classmethod
    def create(cls, path: Path, mode: str = "rwc") -> Self:
        catalog = cls(path, mode)
        with catalog._errors():
            catalog._db.executescript(_SCHEMA)
        return catalog

    @classmethod
    def open(cls, path: Path) -> Self:
        catalog = cls(path)
        [(found,)] = catalog._read("PRAGMA user_version")
        if found == FORMAT_VERSION:
            return catalog
        catalog.close()
        if found < FORMAT_VERSION:
            raise LakeError(f"{path} is not the catalog of a lake. Restore it from a copy.")
        raise LakeError(
            f"The lake at {path.parent} has format {found}, and this Headrace reads format "
            f"{FORMAT_VERSION}. Upgrade Headrace."
        )

    def objects(self, ids: Collection[str]) -> dict[str, bytes]:
        sql = "SELECT id, body FROM objects WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self._read(sql, json.dumps(list(ids))))

    def object_ids(self, prefix: str) -> list[str]:
        rows = self._read("SELECT id FROM objects WHERE id >= ? AND id < ?", prefix, prefix + "~")
        return [found for (found,) in rows]

    def records(self, kind: str, keys: Collection[str]) -> dict[str, bytes]:
        sql = (
            "SELECT key, body FROM records "
            "WHERE kind = ? AND key IN (SELECT value FROM json_each(?))"
        )
        return dict(self._read(sql, kind, json.dumps(list(keys))))

    def write(self, objects: Mapping[str, bytes], records: Mapping[tuple[str, str], bytes]) -> None:
        now = time.time()
        with self._errors(), self._db:
            self._db.executemany(
                "INSERT OR IGNORE INTO objects VALUES (?, ?, ?)",
                [(key, body, now) for key, body in objects.items()],
            )
            self._db.executemany(
                "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)",
                [(kind, key, body, now) for (kind, key), body in records.items()],
            )

    def refs(self) -> dict[str, str]:
        return dict(self._read("SELECT name, target FROM refs ORDER BY name"))

    def ref(self, name: str) -> str | None:
        rows = self._read("SELECT target FROM refs WHERE name = ?", name)
        return str(rows[0][0]) if rows else None

    def swap(self, name: str, expected: str | None, new: str) -> bool:
        if expected is None:
            sql = "INSERT OR IGNORE INTO refs VALUES (:name, :new)"
        else:
            sql = "UPDATE refs SET target = :new WHERE name = :name AND target = :old"
        with self._errors(), self._db:
            return self._db.execute(sql, {"name": name, "old": expected, "new": new}).rowcount == 1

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
                raise LakeError(f"Cannot use the catalog {self._path}: {error}.") from error
