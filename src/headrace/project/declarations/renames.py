"""The name that a table had before: `migrate_from`, and the options that go with it."""

from headrace.core.errors import ProjectError
from headrace.core.names import TableName
from headrace.pipeline.nodes import Migration
from headrace.project.syntax.options import Reader


def read_migration(reader: Reader, table: TableName | None) -> Migration | None:
    """`table` is the one that the model or the source's loader writes, if there is any."""
    name, force = reader.take("migrate_from", str), bool(reader.take("migrate_force", bool))
    if str(reader.raw("old_name_view") or False).lower() != "false":
        reader.warn(
            "old_name_view",
            "old_name_view has no effect. To keep the old name working, add a view of that name.",
        )
    if not name:
        return None
    try:
        if not table:
            raise ProjectError(
                "Only a source that is loaded has a table to migrate. Rename any other with "
                "`headrace table rename`."
            )
        origin = TableName.parse(name, table.namespace)
        if origin == table:
            raise ProjectError(f"{table} cannot migrate from itself. Give its former name.")
    except ProjectError as error:
        reader.fail("migrate_from", str(error))
        return None
    return Migration(origin, reader.place("migrate_from"), force)
