"""`materialized: external`: a table of the lake, whose rows are also written to a file."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import PurePath
from typing import Any

from headrace.core.errors import ProjectError
from headrace.core.names import literal
from headrace.pipeline.deferred import Hook, LiveRun
from headrace.project.formats.dbt.loading.deferred import LateCode, table_of
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.settings.project import DbtProject

_TEXT_OPTIONS = ("delimiter", "quote", "escape", "null")


def file_hook(project: DbtProject, model: Resource, late: LateCode) -> Hook:
    for key in ("plugin", "glue_register"):
        if model.config.get(key):
            raise ProjectError(f'Headrace does not support "{key}" in an external model.')
    return Hook("the external file", model.place, partial(_write, project, model, late))


def _write(project: DbtProject, model: Resource, late: LateCode, live: LiveRun) -> None:
    if live.request.dry_run:
        return

    def render(value: Any) -> str:
        return late.renderer(live).hook(model, str(value)).sql

    config, table, execute = model.config, table_of(project, model).sql, live.database.execute
    given = dict(config.get("options") or {})
    given |= {key: config[key] for key in ("format", "delimiter") if config.get(key)}
    options = {key.lower(): render(value) for key, value in given.items()}
    location = render(config.get("location") or _default_location(project, model, options))
    if is_local := "://" not in location:
        location = os.path.join(project.folder, os.path.expanduser(location))
    suffix = PurePath(location.lower().removesuffix(".gz").removesuffix(".zst")).suffix[1:]
    kind = options.setdefault("format", suffix or ("csv" if "delimiter" in options else "parquet"))
    if (kind := kind.lower()) not in ("csv", "json", "parquet"):
        raise ProjectError(f'An external model\'s format is csv, json or parquet, not "{kind}".')
    partitions = options.get("partition_by", "").strip("()")
    options |= {"partition_by": f"({partitions})"} if partitions else {}
    options |= {key: _as_text(options[key]) for key in _TEXT_OPTIONS if key in options}
    written = ", ".join(f"{key} {value}" for key, value in options.items())
    is_folder = bool(partitions) or _is_on(options, "per_thread_output")
    if live.request.branch not in (None, "main"):
        live.log("Its file is written only on main.")
        if not is_local:
            return
    target = live.files.aside(location, _replaces(location, options)) if is_local else location
    execute(f"copy (from {table}) to {literal(target)} ({written})")

    # dbt's readers see the file, whose types are not always the query's.
    reading = config.get(f"{kind}_read_options") or {}
    if (kind != "parquet" or is_folder or reading) and execute(f"from {table} limit 1")[1]:
        pattern = f"{location}/**/*.{kind}" if is_folder else location
        arguments = {key: _argument(value) for key, value in reading.items()}
        if kind == "csv":
            names = [name for name, _ in live.database.columns(table)]
            arguments = _csv_arguments(options, names) | arguments
        listed = "".join(f", {key} = {value}" for key, value in arguments.items())
        execute(f"create or replace table {table} as from read_{kind}({literal(pattern)}{listed})")


def _is_on(options: Mapping[str, str], key: str) -> bool:
    return options.get(key, "false").lower() in ("true", "1", "")


def _replaces(location: str, options: Mapping[str, str]) -> bool:
    """Whether a folder's old files go. As in DuckDB, an option must say so if it has any."""
    if _is_on(options, "overwrite"):
        return True
    adds = _is_on(options, "overwrite_or_ignore") or _is_on(options, "append")
    if not adds and any(files for _, _, files in os.walk(location)):
        raise ProjectError(f"{location} is a folder with files. Add overwrite to the options.")
    return False


def _default_location(project: DbtProject, model: Resource, options: Mapping[str, str]) -> str:
    path = f"{project.target.options.get('external_root', '.')}/{model.alias}"
    return path if "partition_by" in options else f"{path}.{options.get('format', 'parquet')}"


def _csv_arguments(options: Mapping[str, str], columns: list[str]) -> dict[str, str]:
    """Those that read a file as it was written."""
    names = {"delimiter": "delim", "quote": "quote", "escape": "escape", "null": "nullstr"}
    arguments = {name: options[key] for key, name in names.items() if key in options}
    if options.get("header", "true").lower() in ("false", "0"):
        return arguments | {"header": "false", "names": f"[{', '.join(map(literal, columns))}]"}
    return arguments | {"header": "true"}


def _as_text(value: str) -> str:
    return value if len(value) > 1 and value[0] == value[-1] == "'" else literal(value)


def _argument(value: Any) -> str:
    return literal(value) if isinstance(value, str) else str(value)
