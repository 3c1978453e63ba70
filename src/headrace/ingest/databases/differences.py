"""Finding how a table of the lake differs from a database's, without fetching all its rows.

Each way gives None if it does not apply or would not pay.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from headrace.core.names import fold, literal, quote
from headrace.engine import types
from headrace.engine.rows import Rows, no_rows, selected, subquery
from headrace.ingest.databases.columns import TEXT, RemoteColumn, cast_to, filled
from headrace.ingest.databases.database import Fetched, Reading, RemoteTable, SourceDatabase
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Column, by_name
from headrace.write.change import OLD, Removal, rows_where
from headrace.write.keys import column_list, has_key_in, same_key

#: The most rows that one statement asks for by name. With more, the table is read whole.
_MOST_NAMED = 200_000
#: Integer keys are sent as a bitmap if at least one number in this many is a key.
_MOST_SPARSE = 16
_HASH = "__headrace_hash"


class MirrorChange(NamedTuple):
    #: The rows to add.
    fresh: Rows
    fresh_count: int
    #: A predicate for the lake's rows to remove, and where they lie.
    stale: str = "false"
    removal: Removal = Removal()


class Comparison:
    """`fit` gives fetched rows the types that the lake's table has."""

    def __init__(
        self,
        database: SourceDatabase,
        remote: RemoteTable,
        table: TableVersion,
        subject: object,
        reading: Reading,
        fit: Callable[[Rows], Rows],
    ) -> None:
        self._database, self._remote, self._table = database, remote, table
        self._reading, self._session, self._fit = reading, reading.session, fit
        self._subject = subject
        self._held = f"FROM ({self._session.scan(table).sql}) {OLD}"

    def by_writes(self, written: str) -> MirrorChange | None:
        """By a predicate of `SourceDatabase.written_since`. Counts tell of deleted rows."""
        session, remote, held = self._session, self._remote, self._table.rows or 0
        total = self._database.count(remote)
        fetched = self._database.fetch(remote, self._reading, written)
        if fetched.row_count == total and (total or held):
            return self._replacing("true", self._fit(fetched.rows), total)
        if not remote.key or not (fetched.row_count or total != held):
            return self._appended(fetched, total)
        columns = by_name(self._table.columns)
        key = [columns[fold(name)] for name in remote.key]
        if any(by_name(fetched.rows.columns)[fold(c.name)].type != c.type for c in key):
            return None
        fresh = session.materialize(self._fit(fetched.rows).sql)
        keys, surplus = selected(column_list(key), fresh.sql), held + fetched.row_count - total
        found = self._replacing(has_key_in(session, key, keys), fresh, fetched.row_count)
        if found.removal.row_count != surplus:
            gone = session.materialize(f"SELECT {column_list(key)} {self._gone(key)}")
            stale = has_key_in(session, key, f"({keys}) UNION ALL ({gone.sql})")
            found = self._replacing(stale, fresh, fetched.row_count)
        return found if found.removal.row_count == surplus else None

    def _replacing(self, stale: str, fresh: Rows, count: int) -> MirrorChange:
        removal = rows_where(self._session, self._table, stale, self._subject)
        return MirrorChange(fresh, count, stale, removal)

    def _gone(self, key: Sequence[Column]) -> str:
        """A FROM clause for the lake's rows whose key the database no longer has."""
        remote, name = self._remote, quote(key[0].name)
        if len(key) == 1 and key[0].type in types.INTEGERS:
            [(low, high)] = self._session.execute(f"SELECT min({name}), max({name}) {self._held}")
            if high - low < _MOST_SPARSE * (self._table.rows or 0):
                # A bitmap of the keys, in words of 64, is a small part of their list.
                own, word = self._database.quote(key[0].name), cast_to("BIGINT")
                columns = [
                    RemoteColumn("word", word, f"{own} >> 6"),
                    RemoteColumn("bits", word, f"bit_or(1::int8 << ({own} & 63)::int)"),
                ]
                bitmap = remote._replace(columns=columns)
                words = self._database.fetch(bitmap, self._reading, group_by="1").rows.sql
                bit = f"(new.bits >> ({OLD}.{name} & 63)) & 1"
                match = f"new.word = {OLD}.{name} >> 6 AND {bit} = 1"
                return f"{self._held} ANTI JOIN {subquery(words)} new ON {match}"
        columns = [column for column in remote.columns if column.name in remote.key]
        alive = self._database.fetch(remote._replace(columns=columns), self._reading).rows.sql
        return f"{self._held} ANTI JOIN {subquery(alive)} new ON {same_key(key, OLD, 'new')}"

    def _appended(self, fetched: Fetched, total: int) -> MirrorChange | None:
        """If every row that the lake holds is still there unwritten, the others are new."""
        if total - fetched.row_count != self._table.rows:
            return None
        return MirrorChange(self._fit(fetched.rows), fetched.row_count)

    def by_hashes(self) -> MirrorChange | None:
        """By a hash of each row, made on both sides. It needs neither a key nor a cursor."""
        session, remote = self._session, self._remote
        if not (remote_hash := self._database.row_hash(remote)):
            return None
        # With an integer key the database finds the rows by its index, and hashes none again.
        key = [c for c in remote.columns if (c.name,) == remote.key]
        key = [c for c in key if c.conversion.type in types.INTEGERS]
        listing = [RemoteColumn(_HASH, TEXT, remote_hash), *key]
        theirs = self._database.fetch(remote._replace(columns=listing), self._reading).rows.sql
        own_hash = row_hash(remote.columns)
        differing = session.materialize(
            f"SELECT {_HASH} FROM (SELECT {_HASH}, 1 AS side FROM ({theirs}) "
            f"UNION ALL SELECT {own_hash}, -1 {self._held}) GROUP BY ALL HAVING sum(side) <> 0"
        ).sql
        if not (count := session.count(differing)):
            return MirrorChange(Rows(no_rows(self._table.columns), self._table.columns), 0)
        if count > _MOST_NAMED:
            return None
        name = key[0].name if key else _HASH
        wanted = session.execute(
            f"SELECT {quote(name)}, count(*) FROM ({theirs}) WHERE {_HASH} IN ({differing}) "
            "GROUP BY ALL"
        )
        values = ", ".join(literal(value) for value, _ in wanted)
        where = f"{self._database.quote(name) if key else remote_hash} IN ({values})"
        fetched = self._database.fetch(remote, self._reading, where if wanted else "false")
        if fetched.row_count != sum(copies for _, copies in wanted):
            return None  # The table is not of a kind that stands still during a transaction.
        stale = f"{own_hash} IN ({differing})"
        return self._replacing(stale, self._fit(fetched.rows), fetched.row_count)


def row_hash(columns: Sequence[RemoteColumn]) -> str:
    """DuckDB's SQL for the hash that `SourceDatabase.row_hash` gives for the same row."""

    def piece(column: RemoteColumn) -> str:
        name, conversion = f"{OLD}.{quote(column.name)}", column.conversion
        text = filled(conversion.spell, f"TRY_CAST({name} AS {conversion.type})")
        text = f"md5({text})" if conversion.is_free_text else text
        return f"CASE WHEN {name} IS NULL THEN '-' ELSE {text} END"

    return f"left(md5(concat_ws(',', {', '.join(map(piece, columns))})), 16)"
