"""Headrace's selectors as a selection of Dagster assets, from the artifact alone."""

from collections.abc import Sequence

from dagster import AssetsDefinition, AssetSelection

from headrace.core.errors import ProjectError
from headrace.integrations.dagster.dag import Dag
from headrace.integrations.dagster.specs import DAG, ID
from headrace.pipeline.selectors import Selectable, Selector

Selectors = str | Sequence[str] | None


def build_headrace_asset_selection(
    assets: AssetsDefinition | Sequence[AssetsDefinition],
    select: Selectors = None,
    exclude: Selectors = None,
) -> AssetSelection:
    """The assets that `--select` and `--exclude` mean, with their checks."""
    definitions = [assets] if isinstance(assets, AssetsDefinition) else assets
    specs = [spec for each in definitions for spec in each.specs if DAG in spec.metadata]
    if len(dags := {spec.metadata[DAG] for spec in specs}) != 1:
        raise ProjectError("Give the assets of one function decorated with @headrace_assets.")
    chosen = selected(dags.pop(), select, exclude)
    return AssetSelection.assets(*(spec.key for spec in specs if spec.metadata[ID] in chosen))


def selected(dag: Dag, select: Selectors, exclude: Selectors) -> set[str]:
    items = {
        key: Selectable(
            node["kind"],
            node["name"],
            node["target"]["qualified_name"],
            node.get("tags", ()),
            node.get("path", ""),
        )
        for key, node in dag.nodes.items()
    }
    return Selector(items, dag.parents, dag.children).select(_listed(select), _listed(exclude))


def _listed(selectors: Selectors) -> Sequence[str]:
    return [selectors] if selectors and isinstance(selectors, str) else selectors or ()
