"""A manifest's models, seeds, tests and hooks as Headrace's nodes, audits and hooks."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.core.addresses import user_cache
from headrace.core.errors import Problem, ProjectError, listed
from headrace.core.secrets.masking import without_values
from headrace.pipeline.checks import Audit
from headrace.pipeline.nodes import Materialization, Node
from headrace.project.formats.dbt.loading.config import note_env_vars
from headrace.project.formats.dbt.loading.deferred import LateCode, table_of
from headrace.project.formats.dbt.loading.tests import audits_of
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.parsing.parse import parse_project
from headrace.project.formats.dbt.seeds import seed_query
from headrace.project.formats.dbt.settings.packages import input_paths, install_folder
from headrace.project.formats.dbt.settings.project import DbtProject, open_project
from headrace.project.project import Project
from headrace.project.settings.config import Config

_MATERIALIZATIONS = {
    "view": Materialization.VIEW,
    "table": Materialization.TABLE,
    "seed": Materialization.TABLE,
}


def read_project(config: Config, tracker: ReadTracker) -> Project:
    project = open_project(
        config.root,
        target=config.target,
        variables=config.variables.values,
        cache=_template_cache(),
        names_database=False,
    )
    tracker.note(config.root, [install_folder(project.root.settings)])
    for package in project.packages.values():
        tracker.note(config.root, input_paths(package))
    manifest = parse_project(project)
    note_env_vars(config, tracker, manifest.env_vars)
    late = LateCode(project, manifest)
    problems = [*manifest.problems, *late.hooks.problems]
    nodes: dict[str, Node] = {}
    audits: list[Audit] = []
    for resource in manifest.resources.values():
        if lacking := list(_unsupported(project, resource)):
            message = f"Headrace cannot run this yet, as it has {listed(lacking)}."
            problems.append(Problem(message, resource.place))
        if resource.kind == "unit_test":
            message = f"Headrace does not run the unit test {resource.name} yet."
            problems.append(Problem(message, resource.place, "warning"))
        elif resource.kind in ("model", "seed", "snapshot") and not resource.is_ephemeral:
            try:
                nodes[resource.id] = _node(project, resource, late, is_runnable=not lacking)
            except ProjectError as error:
                problems += error.at(resource.place)
    for test in manifest.resources.values():
        if test.kind == "test" and (test.sql or test.is_deferred):
            subject = test.test and nodes.get(manifest.find(test.test.subject, test.package).id)
            try:
                audits += audits_of(test, subject.table if subject else None, late)
            except ProjectError as error:
                problems += error.at(test.place)
    paths = frozenset(each.place.path for each in manifest.resources.values())
    return Project(
        config,
        tuple(nodes.values()),
        tuple(audits),
        problems=tuple(problems),
        rendered=paths,
        hooks=late.hooks.of_run(),
    )


def _template_cache() -> Path | None:
    try:
        return user_cache() / "templates"
    except RuntimeError:  # This user has no home folder.
        return None


def _node(project: DbtProject, resource: Resource, late: LateCode, is_runnable: bool) -> Node:
    is_seed = resource.kind == "seed"
    if is_seed and resource.schema:
        resource = replace(resource, sql=seed_query(project.folder, resource))
    description = resource.properties.get("description")
    return Node(
        "seed" if is_seed else "model",
        f"{resource.name}_v{resource.version}" if resource.version else resource.name,
        table_of(project, resource),
        resource.place,
        late.of(resource) if is_runnable and (resource.sql or resource.is_deferred) else None,
        _MATERIALIZATIONS.get(resource.config.get("materialized", ""), Materialization.TABLE),
        description=without_values(str(description)) if description else None,
        tags=tuple(resource.config.get("tags", ())),
    )


def _unsupported(project: DbtProject, resource: Resource) -> Iterator[str]:
    """What would change rows if it were left out."""
    config = resource.config
    if resource.kind not in ("model", "seed", "snapshot", "test"):
        return
    materialized = config.get("materialized", "view")
    is_custom = materialized in project.macros.materializations
    if is_custom or materialized not in (*_MATERIALIZATIONS, "ephemeral", "test"):
        yield f'the materialization "{materialized}"'
    if resource.language == "python":
        yield "Python code"
    if resource.database not in ("", project.target.database):
        yield "another database than the target's"
    if config.get("contract", {}).get("enforced"):
        yield "an enforced contract"
