"""As in dbt, a fault in a model or test that a command leaves out does not stop the others."""

from collections.abc import Sequence

from msgspec.structs import replace

from headrace.core.errors import Problem, ProjectError
from headrace.pipeline.checks import Audit, given_name
from headrace.pipeline.deferred import broken
from headrace.project.formats.dbt.loading.deferred import LateCode, table_of
from headrace.project.formats.dbt.loading.unit_tests import unit_test_audits
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.rendering import Renderer
from headrace.project.formats.dbt.settings.project import DbtProject
from headrace.project.project import Project


def set_aside(
    project: DbtProject, manifest: DbtManifest, declared: Project, problems: Sequence[Problem]
) -> Project:
    """The project in which each of these errors stops only a command that selects its resource.

    What could not be parsed or linked still stops all, as no selector can be sure to miss it.
    """
    late, renderer = LateCode(project, manifest), Renderer(project, manifest)
    errors = [each for each in problems if each.severity == "error"]
    nodes, checks = {node.table: node for node in declared.nodes}, list(declared.checks)
    settled: set[Problem] = set()
    for resource in manifest.resources.values():
        if resource.is_native or resource.kind == "operation" or not _is_parsed(resource):
            continue
        within = [error for error in errors if _is_within(error, resource)]
        if not (faults := within or _template_faults(resource, renderer, late)):
            continue
        settled.update(faults)
        code = broken(resource.place, late.reads(resource), faults)
        if resource.kind in ("test", "unit_test"):
            own = (resource.name, resource.place)
            checks = [check for check in checks if (given_name(check), check.place) != own]
            checks.append(Audit(resource.name, resource.place, None, code=code))
        elif resource.kind != "analysis" and not resource.is_ephemeral:
            table = table_of(project, resource)
            nodes[table] = replace(nodes[table], code=code, contract=None)
    return replace(
        declared,
        nodes=tuple(nodes.values()),
        checks=tuple(checks),
        problems=tuple(each for each in declared.problems if each not in settled),
    )


def _is_parsed(resource: Resource) -> bool:
    return bool(resource.schema and (resource.language or resource.kind in ("seed", "unit_test")))


def _is_within(problem: Problem, resource: Resource) -> bool:
    place, start = problem.place, resource.place
    if not place or place.path != start.path:
        return False
    return place.line == start.line or not start.path.endswith((".yml", ".yaml"))


def _template_faults(resource: Resource, renderer: Renderer, late: LateCode) -> Sequence[Problem]:
    """Their place may be in a macro, so they are found by rendering again."""
    try:
        if resource.kind == "unit_test":
            list(unit_test_audits(resource, renderer, late))
        elif resource.language == "sql" and resource.sql is None and not resource.is_deferred:
            renderer.sql(resource)
    except ProjectError as error:
        return error.at(resource.place)
    return ()
