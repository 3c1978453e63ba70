"""The databases that a project names. A lake is one, so the others become part of namespaces."""

from pathlib import PurePath

from msgspec import Struct

from headrace.core.names import fold
from headrace.project.settings.variables import Variables
from headrace.project.syntax.options import Reader


class Databases(Struct, frozen=True):
    #: The folded name of the database that the lake stands for, if the connections agree on one.
    own: str | None = None
    #: The active target's, for a table that names none.
    default: str | None = None
    #: The address of each attached database, by its folded alias.
    attached: dict[str, str] = {}
    #: Whether the active target's database overrides that of a model, a seed or a function.
    overrides: bool = False
    #: The active target's namespace, if its schema overrides theirs too.
    overriding_namespace: str | None = None

    def namespace(self, database: str | None, schema: str) -> str:
        """The lake's namespace for a schema of a database: `schema`, or `database__schema`."""
        return schema if not database or fold(database) == self.own else f"{database}__{schema}"

    def located(self, reader: Reader, namespace: str, database: str | None = None) -> str:
        """The namespace of a table whose options may have a `database` and a `schema`.

        `namespace` is the one that it has with neither, and `database` the default for its kind.
        """
        schema, database = reader.take("schema", str), reader.take("database", str) or database
        return self._within(namespace, database, schema)

    def destination(self, reader: Reader, namespace: str, database: str | None = None) -> str:
        """As `located`, but with what the target overrides."""
        schema, database = reader.take("schema", str), reader.take("database", str) or database
        if self.overrides and self.default:
            database = None
        if self.overriding_namespace:
            schema, namespace = None, self.overriding_namespace
        return self._within(namespace, database, schema)

    def _within(self, namespace: str, database: str | None, schema: str | None) -> str:
        if not (schema or database):
            return namespace
        return self.namespace(database or self.default, schema or self.schema_of(namespace))

    def schema_of(self, namespace: str) -> str:
        return namespace.removeprefix(self.namespace(self.default, ""))


def own_database(connections: list[Reader]) -> str | None:
    """DuckDB names a database after its file."""
    files = {each.take("database", str) or ":memory:" for each in connections}
    names = {fold(PurePath(file).name.partition(".")[0].strip(":")) for file in files}
    return names.pop() if len(names) == 1 else None


def read_attached(connection: Reader, variables: Variables) -> dict[str, str]:
    attached = {}
    for entry in connection.entries("attach", "An attached database"):
        path = entry.take("path", str, required=True) or ""
        alias = entry.take("alias", str) or PurePath(path).name.partition(".")[0]
        entry.untaken(("type", "read_only"))  # The address shows the type, and it is only read.
        entry.finish()
        attached[fold(alias)] = variables.fill(path, entry.place("path"), entry.problems, "from")
    return attached
