"""Resources as templates see them: as relations, as `model`, and in `graph`."""

from typing import Any

from headrace.project.formats.dbt.jinja.fields import column_fields, resource_fields
from headrace.project.formats.dbt.jinja.relations import DbtRelation
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.settings.project import DbtProject

_SECTIONS = {"source": "sources", "exposure": "exposures", "unit_test": "unit_tests"}


def relation_of(project: DbtProject, resource: Resource) -> DbtRelation:
    relation = DbtRelation(
        resource.database, resource.schema, resource.alias, external=resource.external_location
    )
    if resource.database == project.target.database and not project.names_database:
        relation = relation.include(database=False)
    if resource.kind == "source":
        return relation.quote(**resource.properties["quoting"])
    return relation.quote(**project.root.settings.get("quoting") or {})


def node_values(project: DbtProject, resource: Resource) -> dict[str, Any]:
    """Under the keys of dbt's manifest.json."""
    properties, test, references = resource.properties, resource.test, resource.references
    columns = {column["name"]: column_fields(column) for column in properties.get("columns") or ()}
    values = properties | {
        "unique_id": resource.id,
        "resource_type": resource.kind,
        "name": resource.name,
        "package_name": resource.package,
        "path": "/".join([*resource.fqn[1:-1], resource.place.path.rpartition("/")[2]]),
        "fqn": list(resource.fqn),
        "database": resource.database,
        "schema": resource.schema,
        "alias": resource.alias,
        "identifier": resource.alias,
        "relation_name": str(relation_of(project, resource)),
        "config": dict(resource.config),
        "tags": list(resource.config.get("tags", ())),
        "meta": resource.config.get("meta", {}),
        "description": properties.get("description", ""),
        "columns": columns,
        "language": resource.language,
        "raw_code": resource.code,
        "version": resource.version,
        "latest_version": resource.latest_version,
        "depends_on": {"nodes": list(resource.depends_on), "macros": []},
        "sources": [[each.source, each.name] for each in references if each.source],
        "refs": [
            {"name": each.name, "package": each.package, "version": each.version}
            for each in references
            if not each.source
        ],
    }
    if resource.source_name:
        values["source_name"] = resource.source_name
    if test:
        metadata = {"name": test.name, "namespace": test.namespace, "kwargs": test.arguments}
        values |= {"test_metadata": metadata, "column_name": test.arguments.get("column_name")}
    return values | resource_fields(project, resource)


def graph_values(project: DbtProject, manifest: DbtManifest) -> dict[str, dict[str, Any]]:
    sections = ("nodes", "metrics", "groups", "semantic_models", *_SECTIONS.values())
    graph: dict[str, dict[str, Any]] = {section: {} for section in sections}
    for resource in manifest.resources.values():
        values = node_values(project, resource)
        if test := resource.test:
            subject = None if test.subject.source else manifest.find(test.subject, resource.package)
            values["attached_node"] = subject and subject.id
        graph[_SECTIONS.get(resource.kind, "nodes")][resource.id] = _copied(values)
    return graph


def _copied(value: Any) -> Any:
    """Templates change what they find in `graph`, which must not change the resources."""
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value
