"""Dagster's asset and check specs for the nodes and checks of the DAG artifact."""

from collections.abc import Iterable

from dagster import AssetCheckKey, AssetCheckSpec, AssetKey, AssetSpec

from headrace.core.errors import ProjectError
from headrace.integrations.dagster.dag import Dag, Entry
from headrace.integrations.dagster.translator import HeadraceDagsterTranslator

#: Metadata that leads from a spec back to the artifact, however its key is changed later.
ID, DAG = "headrace/id", "headrace/dag"


def asset_specs(dag: Dag, translator: HeadraceDagsterTranslator) -> list[AssetSpec]:
    keys = {name: translator.get_asset_key(node) for name, node in dag.nodes.items()}
    owners: dict[AssetKey, Entry] = {}
    # A source may be a second name for a table that another node already stands for.
    for node in sorted(dag.nodes.values(), key=lambda node: node["kind"] == "source"):
        if not translator.is_asset_node(node):
            continue
        owner = owners.setdefault(keys[node["id"]], node)
        if owner is not node and node["kind"] != "source":
            raise ProjectError(
                f"{owner['id']} and {node['id']} have the same asset key, "
                f"{keys[node['id']].to_user_string()}. Rename one, or override get_asset_key."
            )
    return [
        AssetSpec(
            key,
            deps=sorted({keys[parent] for parent in dag.parents[node["id"]]} - {key}),
            description=translator.get_description(node),
            group_name=translator.get_group_name(node),
            tags=translator.get_tags(node),
            metadata={**translator.get_metadata(node), ID: node["id"], DAG: dag},
            kinds={"headrace"},
            skippable=True,
        )
        for key, node in owners.items()
    ]


def check_specs(
    dag: Dag, translator: HeadraceDagsterTranslator, checks: Iterable[Entry]
) -> list[AssetCheckSpec]:
    specs: dict[AssetCheckKey, AssetCheckSpec] = {}
    for check in filter(translator.is_asset_check, checks):
        nodes = (dag.nodes[name] for name in subjects(check))
        shown = (n for n in nodes if n["kind"] == "source" or translator.is_asset_node(n))
        for asset in dict.fromkeys(map(translator.get_asset_key, shown)):
            name = plain = translator.get_check_name(check)
            number = 1
            while AssetCheckKey(asset, name) in specs:
                number += 1
                name = f"{plain}__{number}"
            specs[AssetCheckKey(asset, name)] = AssetCheckSpec(
                name,
                asset=asset,
                description=check.get("description"),
                metadata={**translator.get_check_metadata(check), ID: check["id"], DAG: dag},
            )
    return list(specs.values())


def subjects(check: Entry) -> list[str]:
    """The nodes that a check belongs to. For an attached audit, that is only its own node."""
    checked: list[str] = check["checked_asset_ids"]
    return checked[:1] if "attached_target_name" in check else checked
