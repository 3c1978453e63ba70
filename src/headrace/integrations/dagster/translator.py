"""What a node or a check of the artifact is called in Dagster."""

import re
from collections.abc import Mapping
from typing import Any

from dagster import AssetKey, TableColumn, TableColumnConstraints, TableSchema

from headrace.integrations.dagster.dag import Entry


class HeadraceDagsterTranslator:
    """Override a method to change that part. Each is given an entry of the artifact."""

    kind_tag = "headrace/kind"

    def is_asset_node(self, node: Entry) -> bool:
        """False leaves the node a mere dependency, as is a source that names another asset."""
        return not _foreign_key(node)

    def get_asset_key(self, node: Entry) -> AssetKey:
        # Dagster names an output after the key, and takes few characters there.
        parts = [re.sub(r"[^A-Za-z0-9_-]", "_", part) for part in node["asset_key"]]
        return AssetKey(_foreign_key(node) or parts)

    def get_group_name(self, node: Entry) -> str | None:
        return _identifier(node.get("group") or node.get("project_name", "default"))

    def get_description(self, node: Entry) -> str | None:
        return node.get("description")

    def get_tags(self, node: Entry) -> Mapping[str, str]:
        tags = (re.sub(r"[^A-Za-z0-9_.-]", "_", tag)[:63] for tag in node.get("tags", ()))
        return {self.kind_tag: node["kind"], **dict.fromkeys(tags, "")}

    def get_metadata(self, node: Entry) -> Mapping[str, Any]:
        metadata = _picked(node, "path", "materialization_type", "language", "meta")
        if (target := node.get("target")) and target["schema"]:
            metadata["dagster/table_name"] = target["qualified_name"]
        if columns := node.get("columns"):
            metadata["dagster/column_schema"] = TableSchema([_column(each) for each in columns])
        return metadata

    def is_asset_check(self, check: Entry) -> bool:
        return True

    def get_check_name(self, check: Entry) -> str:
        subject = check.get("attached_column_name") or check.get("attached_target_name")
        return _identifier("__".join(filter(None, (check["kind"], check["name"], subject))))

    def get_check_metadata(self, check: Entry) -> Mapping[str, Any]:
        return _picked(check, "kind", "path", "severity", "mode")


def _foreign_key(node: Entry) -> str | list[str] | None:
    settings = node.get("meta", {}).get("dagster") if node["kind"] == "source" else None
    return settings.get("asset_key") if isinstance(settings, Mapping) else None


def _column(column: Entry) -> TableColumn:
    return TableColumn(
        column["name"],
        column.get("type", "unknown"),
        column.get("description"),
        TableColumnConstraints(nullable=column.get("nullable", True)),
    )


def _picked(entry: Entry, *fields: str) -> dict[str, Any]:
    return {field: entry[field] for field in fields if entry.get(field)}


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)
