"""Running a dlt source that a loader returned.

dlt extracts and types the rows in a folder that lasts for one load. Headrace writes them, and keeps
dlt's state in the table's version, so that a cursor never gets ahead of its rows.
"""

import shutil
import sys
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any

from headrace.sdk.contexts import Ending
from headrace.workers.child.failures import BadResult

_STRATEGIES = {"replace": "table", "append": "append", "merge": "merge"}


def is_dlt_source(value: object) -> bool:
    extract = sys.modules.get("dlt.extract")
    return bool(extract and isinstance(value, extract.DltSource | extract.DltResource))


def extracted(source: Any, about: dict[str, Any], stem: str) -> Ending:
    """Its rows as Parquet files, how its hints say to write them, and its new state."""
    import dlt
    from dlt.common import json
    from dlt.common.exceptions import DltException
    from dlt.pipeline.exceptions import PipelineStepFailed

    source, resource = _one_resource(source, (about["name"], about["destination"][1]))
    resource.add_map(_lists_as_json, insert_at=len(resource._pipe))
    paths: dict[str, list[str]] = {}

    def keep(path: Any, table: Any) -> None:
        own = paths.setdefault(table["name"], [])
        own.append(f"{stem}-{len(paths)}-{len(own)}.parquet")
        shutil.copyfile(path, own[-1])

    destination = dlt.destination(
        keep,
        name="headrace",
        batch_size=0,
        loader_file_format="parquet",
        naming_convention="snake_case",
        max_table_nesting=1000,
        max_parallel_load_jobs=1,
    )
    with TemporaryDirectory(prefix=f"{stem}-dlt-") as folder:
        pipeline = dlt.pipeline("headrace", folder, destination=destination())
        if about["state"]:
            with pipeline.managed_state() as state:
                state["sources"] = json.typed_loads(about["state"])
        try:
            pipeline.run(source)
        except PipelineStepFailed as failure:  # Its own message is about a folder that is gone.
            cause = failure.exception
            while isinstance(cause, DltException) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None
        tables = [t for t in pipeline.default_schema.data_tables() if t["name"] in paths]
        new_state = json.typed_dumps(pipeline.state.get("sources", {}), sort_keys=True)
    if tables[1:]:
        names = ", ".join(table["name"] for table in tables)
        raise BadResult(f"Its dlt resource fills the tables {names}, and a loader fills one.")
    table = tables[0] if tables else resource.compute_table_schema({})
    columns = table.get("columns", {}).values()
    return Ending(
        payload={
            "paths": [path for each in tables for path in paths[each["name"]]],
            "state": new_state,
            "json_columns": [c["name"] for c in columns if c.get("data_type") == "json"],
            **_how_to_write(table, has_rows=bool(tables)),
        }
    )


def _one_resource(source: Any, names: tuple[str, ...]) -> tuple[Any, Any]:
    """Of a source with several, the one that is named like the loader or its table."""
    if not hasattr(source, "selected_resources"):
        return source, source
    selected = list(source.selected_resources)
    found = [name for name in names if name in selected][:1] if selected[1:] else selected
    if not found:
        raise BadResult(
            f"Its dlt source has the resources {', '.join(selected)}, and a loader fills one "
            "table. Name the loader like one of them, or return source.with_resources(NAME)."
        )
    source = source.with_resources(*found)
    return source, source.resources[found[0]]


def _lists_as_json(item: Any) -> Any:
    """dlt would move each list to a table of its own."""
    from dlt.common import json

    if isinstance(item, dict):
        return {
            key: json.dumps(value) if isinstance(value, list | tuple) else _lists_as_json(value)
            for key, value in item.items()
        }
    return item


def _how_to_write(table: dict[str, Any], has_rows: bool) -> dict[str, Any]:
    def hinted(hint: str) -> Iterator[dict[str, Any]]:
        return (column for column in table.get("columns", {}).values() if column.get(hint))

    strategy = _STRATEGIES.get(table.get("write_disposition", "append"))
    if strategy != "merge":
        return {"strategy": strategy or "append"}
    key = [column["name"] for column in hinted("primary_key")]
    merge_key = [column["name"] for column in hinted("merge_key")]
    is_plain = table.get("x-merge-strategy") in (None, "delete-insert", "upsert")
    order = [*hinted("dedup_sort"), *hinted("incremental")][:1] if has_rows else []
    if (
        not ((key or merge_key) and is_plain)
        or (not key and any(hinted("hard_delete")))
        or any(column.get("dedup_sort") == "asc" for column in order)
    ):
        return {"strategy": None}
    replaced = {"merge_key": merge_key if table.get("x-merge-strategy") != "upsert" else []}
    if not key:
        return {"strategy": "append", **replaced}
    return {
        **replaced,
        "strategy": "merge",
        "unique_key": key,
        "cursor_column": next((column["name"] for column in order), None),
        "deleted_column": next((column["name"] for column in hinted("hard_delete")), None),
    }


def declared_source(declared: dict[str, Any]) -> Any:
    """The dlt resource of an entry under `dlt_sources`."""
    import dlt

    config, name = declared["config"], declared["name"]
    if declared["type"] == "rest_api":
        from dlt.sources.rest_api import rest_api_source

        own = {"name": name, "endpoint": declared["endpoint"]}
        source = rest_api_source({**config, "resources": [own]})
        resource = source.resources[name]
    elif declared["type"] == "sql_database":
        from dlt.sources.sql_database import sql_database

        source = sql_database(**{**config, "table_names": [declared["table"]]})
        resource = source.resources[declared["table"]]
    else:
        from dlt.sources import filesystem

        reader = getattr(filesystem, f"read_{declared['reader']}")
        resource = (filesystem.filesystem(**config) | reader()).with_name(name)
    hints = dict(declared["hints"])
    if "incremental" in hints:
        hints["incremental"] = dlt.sources.incremental(**hints["incremental"])
    return resource.apply_hints(**hints)
