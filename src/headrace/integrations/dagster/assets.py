"""The decorators that turn a project into Dagster definitions."""

from collections.abc import Callable
from typing import Any

from dagster import AssetsDefinition, multi_asset, multi_asset_check

from headrace.core.errors import ProjectError
from headrace.integrations.dagster.dag import Dag, DagLike
from headrace.integrations.dagster.project import HeadraceProject
from headrace.integrations.dagster.specs import asset_specs, check_specs
from headrace.integrations.dagster.translator import HeadraceDagsterTranslator

Decorator = Callable[[Callable[..., Any]], AssetsDefinition]


def headrace_assets(
    *,
    project: HeadraceProject | None = None,
    dag: DagLike | None = None,
    translator: HeadraceDagsterTranslator | None = None,
    name: str | None = None,
    include_scenario_checks: bool = True,
    required_resource_keys: set[str] | None = None,
) -> Decorator:
    """One multi-asset of the project's nodes and checks, any subset of which can run."""
    graph, translator = _dag(project, dag), translator or HeadraceDagsterTranslator()
    checks = [
        check
        for check in graph.checks.values()
        if include_scenario_checks or check["kind"] != "scenario"
    ]
    return multi_asset(
        name=name,
        specs=asset_specs(graph, translator),
        check_specs=check_specs(graph, translator, checks),
        can_subset=True,
        required_resource_keys=required_resource_keys,
        allow_arbitrary_check_specs=True,  # For the audits of a source that is another's asset.
    )


def headrace_scenario_checks(
    *,
    project: HeadraceProject | None = None,
    dag: DagLike | None = None,
    translator: HeadraceDagsterTranslator | None = None,
    name: str | None = None,
    required_resource_keys: set[str] | None = None,
) -> Decorator:
    """The scenarios alone, as checks. Give the assets `include_scenario_checks=False`."""
    graph = _dag(project, dag)
    scenarios = [check for check in graph.checks.values() if check["kind"] == "scenario"]
    return multi_asset_check(
        name=name,
        specs=check_specs(graph, translator or HeadraceDagsterTranslator(), scenarios),
        can_subset=True,
        required_resource_keys=required_resource_keys,
    )


def _dag(project: HeadraceProject | None, dag: DagLike | None) -> Dag:
    if project and dag is None:
        return Dag(project.dag_path)
    if dag is not None and not project:
        return Dag(dag)
    raise ProjectError("Give either project= or dag=.")
