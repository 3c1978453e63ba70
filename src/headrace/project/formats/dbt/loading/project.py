"""A manifest's models, seeds, tests and hooks as Headrace's nodes, audits and hooks."""

from collections.abc import Iterator
from functools import partial

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import ProjectError, listed
from headrace.pipeline.checks import Check
from headrace.pipeline.nodes import Node
from headrace.project.formats.dbt.loading.deferred import LateCode
from headrace.project.formats.dbt.loading.edits import template_headers
from headrace.project.formats.dbt.loading.nodes import MATERIALIZATIONS, NodeReader
from headrace.project.formats.dbt.loading.sources import freshness_of
from headrace.project.formats.dbt.loading.tests import audits_of
from headrace.project.formats.dbt.loading.unit_tests import unit_test_audits
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.rendering import Renderer
from headrace.project.formats.dbt.seeds import seed_warnings
from headrace.project.formats.dbt.settings.project import DbtProject
from headrace.project.project import Project
from headrace.project.settings.config import Config

#: Macros by which a project can change how dbt writes a table. Headrace does not call them.
_WRITING_MACROS = {
    "incremental": (
        *(
            f"get_incremental_{s}_sql"
            for s in ("default", "append", "delete_insert", "merge", "microbatch")
        ),
        *("get_merge_sql", "get_delete_insert_merge_sql", "process_schema_changes"),
    ),
    "snapshot": (
        *("snapshot_timestamp_strategy", "snapshot_check_strategy", "snapshot_hash_arguments"),
        *(
            "snapshot_get_time",
            "snapshot_merge_sql",
            "snapshot_staging_table",
            "build_snapshot_table",
        ),
    ),
}


def declare_project(
    config: Config, project: DbtProject, manifest: DbtManifest, tracker: ReadTracker
) -> Project:
    late = LateCode(project, manifest)
    problems = [*manifest.problems, *late.hooks.problems]
    reader, renderer = NodeReader(project, manifest, late, tracker), Renderer(project, manifest)
    nodes: dict[str, Node] = {}
    checks: list[Check] = []
    # Tests come last, as they are attached to nodes.
    for resource in sorted(manifest.resources.values(), key=lambda each: each.kind == "test"):
        is_stored = resource.kind in ("model", "seed", "snapshot") and not resource.is_ephemeral
        try:
            if is_stored:
                nodes[resource.id] = reader.stub(resource)
            if lacking := list(_unsupported(project, resource)):
                raise ProjectError(f"Headrace cannot run this, as it has {listed(lacking)}.")
            if is_stored:
                nodes[resource.id] = reader.node(resource)
                checks += reader.constraints(resource)
            if resource.kind == "seed":
                problems += seed_warnings(project.folder, resource)
            elif resource.kind == "source":
                checks += filter(None, [freshness_of(resource, late)])
            elif resource.kind == "unit_test":
                checks += unit_test_audits(resource, renderer, late)
            elif resource.kind == "test" and (resource.sql or resource.is_deferred):
                test = resource.test
                subject = test and nodes.get(manifest.find(test.subject, resource.package).id)
                checks += audits_of(resource, subject.table if subject else None, late)
        except ProjectError as error:
            problems += error.at(resource.place)
    paths = frozenset(each.place.path for each in manifest.resources.values())
    return Project(
        config,
        tuple(nodes.values()),
        tuple(checks),
        problems=tuple(problems),
        rendered=paths,
        template_headers=(
            dict if late.hooks.may_affect_models else partial(template_headers, project, manifest)
        ),
        hooks=late.hooks.of_run(),
    )


def _unsupported(project: DbtProject, resource: Resource) -> Iterator[str]:
    """What would change rows if it were left out."""
    config = resource.config
    if resource.kind not in ("model", "seed", "snapshot", "test"):
        return
    materialized = config.get("materialized", "view")
    is_custom = materialized in project.macros.materializations
    if is_custom or materialized not in (*MATERIALIZATIONS, "ephemeral", "test"):
        yield f'the materialization "{materialized}"'
    for name in _WRITING_MACROS.get(materialized, ()):
        for spelling in (name, f"default__{name}", f"duckdb__{name}"):
            if spelling in project.macros.packages.get(project.root.name, ()):
                yield f'the project\'s own "{spelling}"'
    if resource.database not in ("", project.target.database):
        yield "another database than the target's"
