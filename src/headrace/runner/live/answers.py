"""Answering what users' Python asks of `ctx.connection` and `ctx.adapter`."""

from collections.abc import Callable, Mapping
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from headrace.core.names import quote
from headrace.core.statements import Effect, statements
from headrace.engine.arrow import map_file
from headrace.engine.session import Session
from headrace.runner.live.session import StatementSession
from headrace.runner.live.tables import LiveTables
from headrace.sdk.connection import DUCKDB_TYPE
from headrace.workers.child.protocol import Answer
from headrace.write.unions import unite_files


def statement_answers(
    session: Session, database: StatementSession, tables: LiveTables
) -> Mapping[str, Callable[..., Answer]]:
    """By the kind of request."""

    def execute(sql: str, runs: int | str = 1) -> Answer:
        """`runs` is how often to run it, or a file with a row of parameters for each run."""
        parameters = [{}] * runs if isinstance(runs, int) else map_file(Path(runs)).to_pylist()
        path = session.scratch_path(".arrow")

        def send(cursor: DuckDBPyConnection, statement: str) -> None:
            if parameters[1:]:
                _write_fetched(cursor.executemany(statement, parameters), path)
            elif next(statements(statement)).effect is Effect.READ:
                _write_streamed(cursor.sql(statement, params=parameters[0] or None), path)
            else:
                _write_fetched(cursor.execute(statement, parameters[0] or None), path)

        if parameters:
            database.execute(sql, send)
        if not path.exists():  # It needed no engine, as a DROP does.
            pa.ipc.new_file(str(path), pa.schema([])).close()
        return Answer(table=str(path))

    def register(name: str, path: str) -> Answer:
        unite_files(session, Path(path))
        rows = session.scan_arrow(Path(path))
        database.execute(f"CREATE OR REPLACE TEMP VIEW {quote(name)} AS {rows}")
        return Answer(value=None)

    def listing() -> Answer:
        kinds = ((name, "view" if tables.is_view(name) else "table") for name in tables.listing())
        return Answer(value=[(name.namespace, name.name, kind) for name, kind in kinds])

    def columns(relation: str) -> Answer:
        return Answer(value=database.columns(relation))

    answers: list[Callable[..., Answer]] = [execute, register, listing, columns]
    return {each.__name__: each for each in answers}


def _write_fetched(cursor: DuckDBPyConnection, path: Path) -> None:
    """What a statement that writes gives: a count, or the rows of its RETURNING."""
    names, rows = [column[0] for column in cursor.description or ()], cursor.fetchall()
    table = pa.table([[row[index] for row in rows] for index in range(len(names))], names)
    with pa.ipc.new_file(str(path), table.schema) as file:
        file.write_table(table)


def _write_streamed(rows: DuckDBPyRelation, path: Path) -> None:
    with rows.to_arrow_reader() as reader:
        fields = zip(reader.schema, map(str, rows.types), strict=True)
        schema = pa.schema(field.with_metadata({DUCKDB_TYPE: kind}) for field, kind in fields)
        with pa.ipc.new_file(str(path), schema) as file:
            for batch in reader:
                file.write_batch(batch)
