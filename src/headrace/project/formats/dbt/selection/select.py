"""A command's selectors, read as dbt reads them, as a selection of the compiled graph."""

import os
from collections.abc import Iterator
from typing import Any, cast

from msgspec.structs import replace

from headrace.core.errors import Problem, ProjectError, did_you_mean
from headrace.core.names import TableName
from headrace.pipeline.checks import given_name
from headrace.pipeline.graph import Graph
from headrace.pipeline.request import RunRequest
from headrace.pipeline.selection import Selection
from headrace.project.formats.dbt.jinja.context import BaseContext
from headrace.project.formats.dbt.loading.deferred import table_of
from headrace.project.formats.dbt.manifest import DbtManifest, Kind, Resource
from headrace.project.formats.dbt.selection.evaluation import TESTS, Evaluation
from headrace.project.formats.dbt.selection.syntax import Combination, from_words
from headrace.project.formats.dbt.settings.documents import read_yaml
from headrace.project.formats.dbt.settings.project import DbtProject

SELECTORS_FILE = "selectors.yml"
MODE_VARIABLE = "DBT_INDIRECT_SELECTION"


class Selectors:
    """A project's named selectors, and its way to select."""

    def __init__(self, project: DbtProject, manifest: DbtManifest) -> None:
        self._project, self._manifest = project, manifest
        entries = []
        if (project.folder / SELECTORS_FILE).is_file():
            document = read_yaml(project.folder, SELECTORS_FILE)
            names = {"target": project.target.for_templates()}
            context = BaseContext(project.templates, project.variables[project.root.name], names)
            entries = context.evaluate(document, document.place).entries("selectors")
        self._definitions = {str(each["name"]): each.get("definition") for each in entries}
        self._default = [f"selector:{each['name']}" for each in entries if _is_default(each)]

    def __call__(self, graph: Graph, request: RunRequest) -> Selection:
        include, exclude = request.select, request.exclude
        if not (include or exclude or (include := self._default)):
            checks = {check.id: True for check in graph.checks if request.command != "build"}
            return Selection({*graph.nodes, *graph.actions}, checks=checks)
        resources, tables = self._resources(graph)
        flags = self._project.root.settings.section("flags")
        mode = request.indirect_selection or os.environ.get(MODE_VARIABLE)
        mode = mode or flags.get("indirect_selection", "eager")
        evaluation = Evaluation(resources, self._manifest.name, self._definitions, mode)
        wanted, unwanted = from_words(include or ["path:."]), from_words(exclude)
        ids = evaluation.ids(Combination("difference", (wanted, unwanted)))
        names = {each.name for each in resources.values()}
        misses = [
            f'The selector "{each}" matches nothing.{did_you_mean(each.value, names)}'
            for each in dict.fromkeys(evaluation.unmatched)
        ]
        if misses and not ids:
            raise ProjectError(*misses)
        selected = {tables[key] for key in ids & tables.keys()}
        return Selection(
            selected,
            {tables[key] for key in evaluation.ids(unwanted) & tables.keys()},
            dict(_decisions(graph, resources, ids, selected, request)),
            tuple(Problem(message, severity="warning") for message in misses),
        )

    def _resources(self, graph: Graph) -> tuple[dict[str, Resource], dict[str, TableName]]:
        """With what only Headrace has, so that one selector covers both. Also their tables."""
        resources, package = dict(self._manifest.resources), self._manifest.name
        tables = {key: table for key, each in resources.items() if (table := self._table(each))}
        ids = {table: key for key, table in tables.items()}
        for table, own in (graph.nodes | graph.actions).items():
            if table not in ids:
                ids[table], tables[own.id] = own.id, table
                resources[own.id] = Resource(
                    kind=cast(Kind, own.kind),
                    id=own.id,
                    name=own.name,
                    package=package,
                    place=own.place,
                    fqn=(package, own.name),
                    config={"tags": own.tags},
                    source_name=own.name,
                    is_native=True,
                )
        for key, table in tables.items():
            if resources[key].is_native:
                action = graph.actions.get(table)
                reads = [*action.after, *action.reads] if action else graph.nodes[table].reads
                loaders = [each.key for each in graph.actions.values() if each.source == table]
                parents = tuple(ids[each] for each in (*reads, *loaders) if each in ids)
                resources[key] = replace(resources[key], depends_on=parents)
        return resources, tables

    def _table(self, resource: Resource) -> TableName | None:
        is_built = resource.kind in ("model", "seed", "snapshot") and not resource.is_ephemeral
        return table_of(self._project, resource) if is_built else None


def _is_default(entry: dict[str, Any]) -> bool:
    return str(entry.get("default")).lower() == "true"


def _decisions(
    graph: Graph,
    resources: dict[str, Resource],
    ids: set[str],
    tables: set[TableName],
    request: RunRequest,
) -> Iterator[tuple[str, bool]]:
    """dbt's tests are selected in their own right. `test` also runs the audits beside them."""
    keys = {
        (f"{each.source_name}.{each.name}" if each.source_name else each.name, each.place): key
        for key, each in resources.items()
        if each.kind in (*TESTS, "source")
    }
    for check in graph.checks:
        if key := keys.get((given_name(check), check.place)):
            yield check.id, key in ids
        elif request.command == "test":
            yield check.id, not tables.isdisjoint(check.reads)
