"""The integration under SQLBuild's names, so that definitions change only their import."""

from collections.abc import Sequence
from functools import partial

from dagster import AssetsDefinition, AssetSelection

from headrace.integrations.dagster.assets import headrace_assets, headrace_scenario_checks
from headrace.integrations.dagster.dag import Dag, DagLike
from headrace.integrations.dagster.invocation import HeadraceCliInvocation
from headrace.integrations.dagster.project import HeadraceProject
from headrace.integrations.dagster.resource import HeadraceCliResource
from headrace.integrations.dagster.selection import (
    Selectors,
    build_headrace_asset_selection,
    selected,
)
from headrace.integrations.dagster.translator import HeadraceDagsterTranslator


class SqlBuildDagsterTranslator(HeadraceDagsterTranslator):
    kind_tag = "sqlbuild/kind"


SqlBuildProject = HeadraceProject
SqlBuildCliResource = HeadraceCliResource
SqlBuildCliInvocation = HeadraceCliInvocation
sqlbuild_assets = partial(headrace_assets, translator=SqlBuildDagsterTranslator())
sqlbuild_scenario_checks = headrace_scenario_checks


def build_sqlbuild_asset_selection(
    sqlbuild_assets: AssetsDefinition | Sequence[AssetsDefinition],
    *,
    dag: DagLike | None = None,
    sqlbuild_select: Selectors = None,
    sqlbuild_exclude: Selectors = None,
    translator: HeadraceDagsterTranslator | None = None,
) -> AssetSelection:
    """The assets know their artifact and keys, so `dag` and `translator` count only together."""
    if dag is None or translator is None:
        return build_headrace_asset_selection(sqlbuild_assets, sqlbuild_select, sqlbuild_exclude)
    graph = Dag(dag)
    nodes = (graph.nodes[name] for name in selected(graph, sqlbuild_select, sqlbuild_exclude))
    keys = map(translator.get_asset_key, filter(translator.is_asset_node, nodes))
    return AssetSelection.assets(*keys) & build_headrace_asset_selection(sqlbuild_assets)
