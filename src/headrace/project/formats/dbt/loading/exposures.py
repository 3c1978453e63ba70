"""A manifest's exposures, with the tables that they read."""

from collections.abc import Iterator
from contextlib import suppress

from headrace.core.errors import ProjectError
from headrace.core.names import TableName
from headrace.pipeline.exposures import Exposure
from headrace.project.formats.dbt.loading.deferred import table_of
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.settings.project import DbtProject


def exposures_of(project: DbtProject, manifest: DbtManifest) -> Iterator[Exposure]:
    for resource in manifest.resources.values():
        if resource.kind == "exposure":
            written = resource.properties
            owner = written.get("owner")
            facts = {
                "Type": written.get("type"),
                "Owner": owner.get("name") if isinstance(owner, dict) else None,
                "Maturity": written.get("maturity"),
            }
            yield Exposure(
                resource.name,
                resource.place,
                tuple(_tables_under(project, manifest, resource)),
                str(written.get("description") or "") or None,
                {title: str(value) for title, value in facts.items() if value},
                str(written.get("url") or "") or None,
            )


def _tables_under(project: DbtProject, manifest: DbtManifest, top: Resource) -> Iterator[TableName]:
    """An ephemeral model has no table, so what it reads stands for it."""
    pending, seen = list(top.depends_on), set[str]()
    while pending:
        if (key := pending.pop()) not in seen and (each := manifest.resources.get(key)):
            seen.add(key)
            if each.is_ephemeral:
                pending += each.depends_on
            else:
                with suppress(ProjectError):  # Its own declaration reports a bad name.
                    yield table_of(project, each)
