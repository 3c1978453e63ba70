"""A model's name and table, and the `${CTX:...}` by which its options can refer to them."""

from typing import NamedTuple

from headrace.core.errors import ProjectError
from headrace.core.names import TableName
from headrace.project.settings.config import Config
from headrace.project.settings.variables import Variables
from headrace.project.syntax.options import Options, Reader

_NAMING_KEYS = ("name", "alias", "schema", "database")


class ModelName(NamedTuple):
    name: str
    table: TableName
    #: The table that its own options name, before its target overrides them.
    own_table: TableName


def read_name(reader: Reader, default: str, config: Config) -> ModelName:
    name, alias, schema = (reader.take(key, str) for key in ("name", "alias", "schema"))
    if schema and name and "." in name:
        reader.fail("schema", f'"{name}" already names a namespace. Remove "schema".')
    try:
        named = [
            TableName.parse(name or default, namespace(reader, config.namespace))
            for namespace in (config.databases.destination, config.databases.located)
        ]
        tables = (TableName.parse(alias, each.namespace) if alias else each for each in named)
        return ModelName(named[0].name, *tables)
    except ProjectError as error:
        reader.fail("name" if name else "schema" if schema else "alias", str(error))
        return ModelName(default, *[TableName(config.namespace, default)] * 2)


def variables_for(options: Options, default: str, config: Config) -> Variables:
    """The variables with this model's context. Mistakes show when its options are filled in."""
    if "CTX:" not in repr(options):
        return config.variables
    naming = Options(options.place)
    for key in options.keys() & _NAMING_KEYS:
        naming.put(key, options[key], options.places[key])
    variables = config.variables.with_context({"model.name": str(options.get("name") or default)})
    reader = Reader(variables.filled(naming, []), [], "A model")
    _, table, own_table = read_name(reader, default, config)
    databases = config.databases
    database = reader.take("database", str) or databases.default or ""
    return variables.with_context(
        {
            "model.database": database,
            "model.schema": own_table.namespace,
            "destination.database": (databases.overrides and databases.default) or database,
            "destination.schema": table.namespace,
            **dict.fromkeys(("model.alias", "destination.table"), table.name),
            "destination.qualified": str(table),
        }
    )
