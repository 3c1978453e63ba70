"""SQLBuild's `dlt_sources`: each resource is a source, with a loader that returns it."""

from collections.abc import Iterator
from typing import Any, Literal

from headrace.project.settings.variables import plain
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Options, Reader

#: For each type, the key that its `config` needs, and the key that each resource needs.
_NEEDED = {
    "rest_api": ("client", "endpoint"),
    "sql_database": ("credentials", "table"),
    "filesystem": ("bucket_url", "reader"),
}
_KINDS: dict[str, Any] = {"table": str, "reader": Literal["csv", "jsonl", "parquet"]}


def dlt_entries(top: Reader) -> Iterator[tuple[Reader, dict[str, Any]]]:
    """Each resource as the entry of a managed source, and what a worker makes its dlt source of."""
    for group in top.entries("dlt_sources", "A dlt source"):
        kind = group.take("type", Literal["rest_api", "sql_database", "filesystem"], required=True)
        config, schema = plain(group.section("config").options), group.take("schema", str)
        group.section("destination")  # It tunes how dlt writes, and Headrace does the writing.
        resources = list(group.entries("resources", "A dlt resource"))
        group.finish()
        if kind and _NEEDED[kind][0] not in config:
            group.fail("config", f'A {kind} source needs "{_NEEDED[kind][0]}" in its "config".')
        for resource in resources if kind else ():
            own = {
                "name": resource.take("name", str, required=True),
                "description": resource.take("description", str),
                "schema": resource.take("schema", str) or schema,
                "managed": True,
            }
            entry = Options(resource.options.place)
            for key, value in own.items():
                entry.put(key, value, resource.place(key))
            declared = {"type": kind, "config": config, "name": own["name"]}
            declared |= _read_resource(resource, _NEEDED[kind][1])
            if own["name"]:
                yield Reader(entry, top.problems, "A dlt resource"), declared


def _read_resource(resource: Reader, needed: str) -> dict[str, Any]:
    what = plain(resource.take(needed, _KINDS.get(needed, dict), required=True))
    hints = {
        "write_disposition": resource.take(
            "write_disposition", Literal["replace", "append", "merge"]
        ),
        "primary_key": list(read_names(resource, "primary_key")),
        "merge_key": list(read_names(resource, "merge_key")),
        "incremental": plain(resource.section("incremental").options),
    }
    if hints["write_disposition"] == "merge" and not (hints["primary_key"] or hints["merge_key"]):
        resource.fail("write_disposition", 'write_disposition merge needs "primary_key".')
    resource.finish()
    return {needed: what, "hints": {key: value for key, value in hints.items() if value}}
