"""A model's name and table, and the `${CTX:...}` by which its options can refer to them."""

from headrace.core.errors import ProjectError
from headrace.core.names import TableName
from headrace.project.settings.config import Config
from headrace.project.settings.variables import Variables
from headrace.project.syntax.options import Options, Reader

_NAMING_KEYS = ("name", "alias", "schema", "database")


def read_name(reader: Reader, default: str, config: Config) -> tuple[str, TableName]:
    name, alias, schema = (reader.take(key, str) for key in ("name", "alias", "schema"))
    if schema and name and "." in name:
        reader.fail("schema", f'"{name}" already names a namespace. Remove "schema".')
    try:
        namespace = config.databases.located(reader, config.namespace)
        table = TableName.parse(name or default, namespace)
        return table.name, TableName.parse(alias, table.namespace) if alias else table
    except ProjectError as error:
        reader.fail("name" if name else "schema" if schema else "alias", str(error))
        return default, TableName(config.namespace, default)


def variables_for(options: Options, default: str, config: Config) -> Variables:
    """The variables with this model's context. Mistakes show when its options are filled in."""
    if "CTX:" not in repr(options):
        return config.variables
    naming = Options(options.place)
    for key in options.keys() & _NAMING_KEYS:
        naming.put(key, options[key], options.places[key])
    variables = config.variables.with_context({"model.name": str(options.get("name") or default)})
    reader = Reader(variables.filled(naming, []), [], "A model")
    _, table = read_name(reader, default, config)
    database = reader.take("database", str) or config.databases.default or ""
    return variables.with_context(
        {
            **dict.fromkeys(("model.database", "destination.database"), database),
            **dict.fromkeys(("model.schema", "destination.schema"), table.namespace),
            **dict.fromkeys(("model.alias", "destination.table"), table.name),
            "destination.qualified": str(table),
        }
    )
