"""Resources joined into a graph: each reference resolved, and each name and table used once."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from headrace.core.errors import Place, Problem, ProjectError, duplicate
from headrace.core.names import fold
from headrace.project.formats.dbt.manifest import DbtManifest, Reference, Resource

_TABLES = ("model", "seed", "snapshot")


def link(name: str, resources: list[Resource], problems: list[Problem]) -> DbtManifest:
    """A resource that cannot be linked loses its `language`, so that it is not rendered."""
    disabled = [each for each in resources if not each.is_enabled]
    enabled: dict[str, Resource] = {}
    for each in resources:
        if each.is_enabled and (first := enabled.setdefault(each.id, each)) is not each:
            problems.append(Problem(duplicate(each.name, first.place, each.place), each.place))
    unlinked = DbtManifest(name, enabled, tuple(disabled))
    linked = {}
    for resource in enabled.values():
        ids, missing = _resolve(unlinked, resource)
        if not missing:
            linked[resource.id] = replace(resource, depends_on=ids)
        elif resource.kind in ("test", "unit_test"):
            disabled.append(resource)
            problems += (
                Problem(f"{problem.message} Its test is skipped.", problem.place, "warning")
                for reference, problem in missing.items()
                if not unlinked.is_disabled(reference)
            )
        else:
            problems += missing.values()
            linked[resource.id] = replace(resource, depends_on=ids, language=None)
    problems += _shared_tables(linked)
    try:
        TopologicalSorter({key: each.depends_on for key, each in linked.items()}).prepare()
    except CycleError as error:
        cycle = [linked[key] for key in reversed(error.args[1])]
        message = f"These read each other in a circle: {' -> '.join(each.name for each in cycle)}."
        raise ProjectError(*problems, Problem(message, cycle[0].place)) from None
    return DbtManifest(name, linked, tuple(disabled), tuple(problems))


def _resolve(
    manifest: DbtManifest, resource: Resource
) -> tuple[tuple[str, ...], dict[Reference, Problem]]:
    ids, missing = [], {}
    for reference in resource.references:
        try:
            ids.append(manifest.find(reference, resource.package).id)
        except ProjectError as error:
            missing[reference] = error.at(_mention(resource, reference.name))[0]
    # A hook may name the model that it belongs to.
    has_hooks = resource.config.get("pre-hook") or resource.config.get("post-hook")
    return tuple(dict.fromkeys(i for i in ids if not (has_hooks and i == resource.id))), missing


def _mention(resource: Resource, name: str) -> Place:
    at = max(resource.code.find(f"'{name}'"), resource.code.find(f'"{name}"'), 0)
    return Place(resource.place.path, resource.place.line + resource.code.count("\n", 0, at))


def _shared_tables(resources: dict[str, Resource]) -> Iterator[Problem]:
    owners: dict[str, Resource] = {}
    for each in resources.values():
        if each.kind in _TABLES and not each.is_ephemeral:
            first = owners.setdefault(fold(f"{each.database}.{each.schema}.{each.alias}"), each)
            if first is not each:
                yield Problem(
                    f"{first.place.path} also builds {each.schema}.{each.alias}. "
                    "Give one of them another alias or schema.",
                    each.place,
                )
