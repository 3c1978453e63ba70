"""Which of a key's rows a loader's merge keeps, and which keys it deletes."""

from collections.abc import Sequence

from headrace.core.errors import DataError, Place
from headrace.core.names import fold, literal, quote
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.previews import preview, sample_text
from headrace.engine.rows import Rows, selected, subquery
from headrace.pipeline.actions import FILE_COLUMN
from headrace.pipeline.schema import Column, Contract, Field, by_name
from headrace.write.contracts import shape
from headrace.write.keys import column_list, named_columns, same_key
from headrace.write.unions import union_all


def split_deletions(parts: Sequence[Rows], marker: str | None) -> tuple[list[Rows], list[Rows]]:
    """The rows to write and the rows that stand for deletions, both without the marker's column.

    A row is a deletion if its marker is true, or is a time. A part may lack the column.
    """
    kept, deletions = [], []
    for part in parts:
        if not marker or not (column := by_name(part.columns).get(fold(marker))):
            kept.append(part)
            continue
        is_time = column.type.startswith(("DATE", "TIMESTAMP")) or column.type == types.NULL
        test = "IS NOT NULL" if is_time else "::BOOLEAN IS TRUE"
        others = tuple(each for each in part.columns if each is not column)
        where = f"{selected(column_list(others), part.sql)} WHERE ({quote(column.name)} {test})"
        kept.append(Rows(f"{where} = false", others))
        deletions.append(Rows(where, others))
    return kept, deletions


class RowVersions:
    """Orders a key's rows by their cursor, in which NULL comes first, and then by their file."""

    def __init__(self, key: Sequence[Column], cursor: str | None, files: Sequence[str]) -> None:
        self._key, self._cursor, self._files = key, cursor, files

    def latest(self, rows: Rows) -> Rows:
        """Each key's latest row. Differing rows that tie stay, to be refused later."""
        key, age = column_list(self._key), self._age("new")
        latest = (
            f"FROM {subquery(rows.sql)} new "
            f"QUALIFY rank() OVER (PARTITION BY {key} ORDER BY {age} DESC) = 1"
        )
        return rows._replace(sql=f"SELECT DISTINCT * FROM ({latest}) ORDER BY {key}")

    def unless_later(self, rows: Rows, others: Rows) -> Rows:
        """The rows, less those of which `others` has a later version."""
        if not (self._cursor or self._files):
            return rows
        later = f"{same_key(self._key, 'was', 'new')} AND {self._age('was')} > {self._age('new')}"
        return rows._replace(
            sql=f"FROM {subquery(rows.sql)} new ANTI JOIN {subquery(others.sql)} was ON {later}"
        )

    def deletions(self, connection: Connection, parts: Sequence[Rows], rows: Rows) -> Rows:
        """The key and age of each deletion, in the types that `rows` has for them."""
        names = [column.name for column in self._key]
        ages = [*filter(None, [self._cursor]), *[FILE_COLUMN] * bool(self._files)]
        columns = tuple(by_name(named_columns("", rows.columns, [*names, *ages], "")).values())
        fields = tuple(Field(column.name, Place(""), column.type) for column in columns)
        contract = Contract(fields, "keep", "unrounded", ordered=False, fills=True)
        selects = []
        for part in parts:
            named_columns("A deletion", part.columns, names, "unique_key")
            typed = shape("A deletion", part.columns, contract).of(part.sql)
            selects.append(selected(column_list(columns), typed.sql))
        gone = Rows(union_all(selects), columns)
        if self._cursor and connection.count(
            f"FROM ({gone.sql}) WHERE {quote(self._cursor)} IS NULL"
        ):
            raise DataError(
                f'A deleted row has no "{self._cursor}", so nothing tells whether it is the latest '
                "of its key. Give it the cursor value of its deletion."
            )
        return gone

    def settled(self, connection: Connection, rows: Rows, gone: Rows) -> tuple[Rows, Rows]:
        """Of a key that is both written and deleted, only the later stays.

        With a cursor, a deletion wins a tie: it may just repeat the row's last cursor value.
        """
        gone = self.unless_later(gone, rows)
        join = f"{subquery(gone.sql)} was ON {same_key(self._key, 'was', 'new')}"
        if not self._cursor:
            tied = f"SELECT new.* FROM {subquery(rows.sql)} new SEMI JOIN {join}"
            tied += f" AND {self._age('was')} = {self._age('new')}"
            if connection.count(tied):
                raise DataError(
                    "The load both writes and deletes a key. Set cursor_column, to tell which came "
                    f"last.\n{sample_text(preview(connection, rows._replace(sql=tied)))}"
                )
        return rows._replace(sql=f"FROM {subquery(rows.sql)} new ANTI JOIN {join}"), gone

    def _age(self, alias: str) -> str:
        parts = []
        if self._cursor:
            value = f"{alias}.{quote(self._cursor)}"
            parts += [f"{value} IS NOT NULL", value]
        if self._files:
            names = ", ".join(map(literal, self._files))
            parts.append(f"enum_code({alias}.{FILE_COLUMN}::ENUM({names}))")
        return f"row({', '.join(parts or ['0'])})"
