"""Creating the lake's views and functions in a DuckDB session.

The names in a view's SQL must resolve as they did when it was stored: in its own namespace, in its
own commit if it comes from another branch, and to the ephemeral models that it carries.
"""

from collections.abc import Callable
from typing import Any

from headrace.core.names import TableName, fold, quote
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.databases import MAIN
from headrace.engine.mounting import routines
from headrace.engine.rows import selected, subquery
from headrace.lake.versioning.virtual_names import at_commit
from headrace.pipeline.code import Query, Routine
from headrace.pipeline.env_vars import resolved

#: Runs a Python function on a batch: an Arrow table in, and an array out.
PythonCaller = Callable[[Routine, Any], Any]


class Definitions:
    """`mount` and `anchored` are the methods of `Session` that make tables and files readable."""

    def __init__(
        self,
        connection: Connection,
        mount: Callable[[TableName], str],
        anchored: Callable[[Query], str],
        python: PythonCaller | None,
    ) -> None:
        self._connection, self._python = connection, python
        self._mount, self._anchored = mount, anchored
        self._bodies: dict[TableName, tuple[Routine, str]] = {}

    def view(self, view: Query, commit: str | None = None) -> str:
        """Create a view, and return its name as SQL. With `commit`, it reads the tables there."""
        return self._query(self._catalog_for(view, commit), view)

    def function(
        self, name: TableName, routine: Routine, body: Query | None, commit: str | None = None
    ) -> None:
        """Create a function. Without a body it has only its types, which is enough for binding."""
        connection, plain, found = (
            self._connection,
            self.body(routine, body, commit),
            routine.returns,
        )
        if body and not routine.python:
            found = connection.describe(routines.sample_call(plain, routine)).columns
        checked = connection.work_name()
        sql = routines.checked_body(routine, plain, found)
        connection.execute(routines.body_macro(checked, routine, sql))
        self._bodies[name] = routine, checked
        self._expose(MAIN, name, name)

    def body(self, routine: Routine, query: Query | None, commit: str | None = None) -> str:
        """Create a macro for a function's body, with no casts, and return its name."""
        connection = self._connection
        if not query:
            sql = routines.placeholder_body(routine)
        elif routine.python:
            sql = self._python_call(routine)
        else:
            sql = self._qualified(query, commit)
        name = connection.work_name()
        connection.execute(routines.body_macro(name, routine, sql))
        return name

    def _catalog_for(self, view: Query, commit: str | None) -> str:
        """Mount what a view reads, and return the DuckDB catalog to create it in.

        A view whose names resolve differently from the session's gets a catalog of its own.
        """
        connection = self._connection
        meant = {name: at_commit(name, commit) if commit else name for name in view.reads}
        for name in meant.values():
            self._mount(name)
        if not view.inlined and not commit:
            return MAIN
        database = f"view_{connection.number()}"
        connection.attach(database)
        carried = dict(view.inlined)
        for name, meaning in meant.items():
            if name.is_function:
                self._expose(database, name, meaning)
            elif name not in carried:
                self._alias(database, name, self._mount(meaning))
        for name, query in view.inlined:
            self._alias(database, name, self._query(database, query))
        return database

    def _alias(self, database: str, name: TableName, target: str) -> None:
        self._connection.ensure_schema(database, name.namespace)
        self._connection.create_view(f"{database}.{name.sql}", f"FROM {target}")

    def _expose(self, database: str, name: TableName, meaning: TableName) -> None:
        self._connection.ensure_schema(database, name.namespace)
        self._connection.execute(
            routines.signature_macro(f"{database}.{name.sql}", *self._bodies[meaning])
        )

    def _query(self, database: str, query: Query) -> str:
        connection = self._connection
        # DuckDB looks a view's bare names up in the view's own schema.
        connection.ensure_schema(database, query.namespace)
        name = f"{database}.{quote(query.namespace)}.{quote(f'./{connection.number()}')}"
        body = self._anchored(resolved(query))
        for select in query.selects:
            body = selected(select, body)
        if query.dynamic:  # DuckDB has no views whose columns depend on the data.
            with connection.using(database, query.namespace):
                connection.execute(f"CREATE TABLE {name} AS FROM {subquery(body)}")
        else:
            connection.create_view(name, f"FROM {subquery(body)}")
        return name

    def _qualified(self, query: Query, commit: str | None) -> str:
        """A function's body with its table names pinned, as a macro resolves them where called."""
        database, sql = self._catalog_for(query, commit), self._anchored(resolved(query))
        names = dict.fromkeys([*query.reads, *(name for name, _ in query.inlined)])
        for name in names:
            sql = sql.replace(name.sql, f"{database}.{name.sql}")
        bare = [
            f"{quote(name.name)} AS (FROM {database}.{name.sql})"
            for name in names
            if fold(name.namespace) == fold(query.namespace) and not name.is_function
        ]
        if not bare:
            return sql
        assert query.routine
        ctes = f"WITH {', '.join(bare)}"
        if query.routine.is_table:
            return f"{ctes} FROM {subquery(sql)}"
        return f"SELECT {subquery(f'{ctes} {sql}')}"

    def _python_call(self, routine: Routine) -> str:
        import pyarrow as pa

        python, name = self._python, f"headrace_function_{self._connection.number()}"
        assert python, "a session that runs functions is given a way to call them"

        def on_batch(*columns: Any) -> Any:
            result = python(
                routine, pa.table(columns, names=[f"c{i}" for i in range(len(columns))])
            )
            return routines.checked_results(self._connection, routine, result)

        # The first argument gives a batch its length if the function has none of its own.
        kinds = ["BOOLEAN", *map(types.exported, routine.arguments)]
        values = ["true", *(types.outgoing(each, types.exported) for each in routine.arguments)]
        self._connection.define_function(name, on_batch, kinds, routine.returns[0].type)
        return f"SELECT {name}({', '.join(values)})"
