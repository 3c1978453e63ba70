"""The fields of dbt's manifest that only templates read, with dbt's defaults.

Packages read them unguarded, as in `source.freshness.warn_after.count`, and to a filter such as
`rejectattr("time_spine", "none")` a missing field is not None.
"""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from headrace.project.formats.dbt.jinja.macros import MacroIndex
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.settings.project import DbtProject

_MODEL_CONFIG: dict[str, Any] = {
    **dict.fromkeys(("group", "event_time", "begin", "batch_size", "freshness")),
    "lookback": 1,
    "packages": [],
}
_CONSTRAINT: dict[str, Any] = {
    **dict.fromkeys(("type", "name", "expression")),
    **dict.fromkeys(("warn_unenforced", "warn_unsupported"), True),
    "to": None,
    "to_columns": [],
}


def column_fields(column: Mapping[str, Any]) -> dict[str, Any]:
    config = {"meta": column.get("meta") or {}, "tags": column.get("tags") or []}
    config |= column.get("config") or {}
    return {
        **dict.fromkeys(("data_type", "quote", "granularity")),
        "description": "",
        **column,
        "constraints": _constraints(column),
        "config": config,
        "meta": config["meta"],
        "tags": config["tags"],
    }


def resource_fields(project: DbtProject, resource: Resource) -> dict[str, Any]:
    folder = project.packages[resource.package].folder

    def in_package(path: str) -> str:
        return path.removeprefix(f"{PurePosixPath(folder)}/")

    described = resource.described_in and in_package(resource.described_in)
    return {
        "original_file_path": in_package(resource.place.path),
        "patch_path": described and f"{resource.package}://{described}",
        **_kind_fields(resource, project.macros),
    }


def _kind_fields(resource: Resource, macros: MacroIndex) -> dict[str, Any]:
    properties, config = resource.properties, resource.config
    if resource.kind == "source":
        freshness = _freshness(properties["freshness"])
        timing = {key: properties[key] for key in ("loaded_at_field", "loaded_at_query")}
        return {
            "freshness": freshness,
            "external": properties.get("external"),
            "config": {**config, **timing, "freshness": freshness},
        }
    if resource.kind == "exposure":
        owner = {"name": None, "email": None, **(properties.get("owner") or {})}
        return {"owner": owner} | {key: properties.get(key) for key in ("maturity", "url", "label")}
    fields: dict[str, Any] = {
        "group": config.get("group"),
        "contract": config.get("contract") or {"enforced": False},
        "docs": {"show": True, "node_color": None, **(config.get("docs") or {})},
    }
    if resource.kind == "model":
        fields |= {
            "access": config.get("access", "protected"),
            "config": _MODEL_CONFIG | config,
            "constraints": _constraints(properties),
            "time_spine": properties.get("time_spine"),
            "deprecation_date": properties.get("deprecation_date"),
        }
    if test := resource.test:
        name = f"test_{test.name}"
        macro = macros.find(name, resource.package)
        owners = (key for key, own in macros.packages.items() if macro and own.get(name) is macro)
        used = [f"macro.{test.namespace or next(owners, resource.package)}.{name}"]
        fields["depends_on"] = {"nodes": list(resource.depends_on), "macros": used}
    return fields


def _constraints(owner: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [_CONSTRAINT | each for each in owner.get("constraints") or ()]


def _freshness(given: Mapping[str, Any] | None) -> dict[str, Any]:
    given = given or {}
    limits = {
        key: {"count": None, "period": None, **(given.get(key) or {})}
        for key in ("warn_after", "error_after")
    }
    return {**limits, "filter": given.get("filter")}
