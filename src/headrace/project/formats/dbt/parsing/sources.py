"""The tables of a source."""

from string import Template
from typing import Any

from msgspec.structs import replace

from headrace.core.errors import ProjectError
from headrace.core.secrets import masking
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.parsing.properties import own_config
from headrace.project.formats.dbt.settings.configuration import configure
from headrace.project.formats.dbt.settings.documents import YamlMapping
from headrace.project.formats.dbt.settings.packages import DbtPackage
from headrace.project.formats.dbt.settings.project import DbtProject


def source_table(
    project: DbtProject,
    package: DbtPackage,
    folders: tuple[str, ...],
    source: YamlMapping,
    table: YamlMapping,
) -> Resource:
    name = str(table["name"])
    fqn = (package.name, *folders, source["name"], name)
    config = configure("source", fqn, package, project.root, own_config(source), own_config(table))
    levels = [level for each in (source, table) for level in (each, each.section("config"))]
    inherited: dict[str, Any] = {
        "quoting": source.section("quoting") | table.section("quoting"),
        "freshness": _freshness([YamlMapping.at(table.place, config), *levels]),
        "loader": source.get("loader", ""),
        "source_description": source.get("description", ""),
    }
    for key in ("loaded_at_field", "loaded_at_query"):
        inherited[key] = next((e[key] for e in (*reversed(levels), config) if key in e), None)
    resource = Resource(
        kind="source",
        id=f"source.{package.name}.{source['name']}.{name}",
        name=name,
        package=package.name,
        place=table.place,
        fqn=fqn,
        config=config,
        properties=table | inherited,
        database=str(source.get("database") or project.target.database),
        schema=str(source.get("schema") or source["name"]),
        alias=str(table.get("identifier") or name),
        source_name=source["name"],
    )
    for each in (resource.database, resource.schema, resource.alias):
        masking.note_name(each)
    return replace(resource, external_location=_external_location(resource))


def _freshness(levels: list[YamlMapping]) -> dict[str, Any] | None:
    """Each level adds to the one before it, and `freshness: null` switches it off."""
    merged: dict[str, Any] | None = None
    for level in levels:
        if "freshness" in level:
            merged = (
                None
                if level["freshness"] is None
                else {**(merged or {}), **level.section("freshness")}
            )
    return merged


def _external_location(source: Resource) -> str | None:
    options = source.config["meta"] | source.config
    if not (location := options.get("external_location")):
        return None
    values = options | {
        "name": source.name,
        "identifier": source.alias,
        "schema": source.schema,
        "database": source.database,
    }
    try:
        match options.get("formatter", "newstyle"):
            case "newstyle":
                location = location.format_map(values)
            case "oldstyle":
                location %= values
            case "template":
                location = Template(location).substitute(values)
            case other:
                raise ValueError(f"there is no formatter {other}")
    except (KeyError, ValueError, IndexError, AttributeError, TypeError) as error:
        raise ProjectError(
            f"Cannot fill in external_location: {error}. If its braces are SQL, "
            'set "formatter: template".',
            place=source.place,
        ) from None
    return str(location if "(" in location or location.startswith("'") else f"'{location}'")
