"""How a target prepares its session: settings, extensions, secrets and attached databases."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from headrace.core.errors import ProjectError
from headrace.core.names import Scalar, literal, quote
from headrace.pipeline.deferred import Hook, LiveRun
from headrace.pipeline.duckdb_options import DuckDbOptions
from headrace.pipeline.placeholders import placeholder
from headrace.project.formats.dbt.settings.documents import as_list
from headrace.project.formats.dbt.settings.profile import DbtTarget
from headrace.project.settings.duckdb_options import REFUSED

_BUILT_IN = ("parquet", "json", "icu", "core_functions")
#: The time zone is the project's, and a listed extension is always loaded.
_HANDLED = ("timezone", "autoinstall_known_extensions", "autoload_known_extensions")


class Attachment(NamedTuple):
    alias: str
    sql: str


def duckdb_options(target: DbtTarget, env_vars: Iterable[str]) -> DuckDbOptions:
    """A setting that is the value of one of `env_vars` is kept as that variable."""
    marks = {value: placeholder(name) for name in env_vars if (value := os.environ.get(name))}
    settings: dict[str, Scalar] = {}
    for name, value in _settings(target).items():
        if name in _HANDLED or value is None:
            continue
        if advice := REFUSED.get(name):
            raise ProjectError(f"A target cannot set {name}. {advice}", place=target.place)
        settings[name] = value if isinstance(value, int | float) else str(value)
        settings[name] = marks.get(str(value), settings[name])
    extensions = (
        "/".join(filter(None, (each.get("repo"), each.get("name"))))
        if isinstance(each, Mapping)
        else str(each)
        for each in as_list(target.options.get("extensions"))
    )
    loaded = tuple(name for name in map(str.lower, extensions) if name not in _BUILT_IN)
    return DuckDbOptions(loaded, settings, target.place)


def timezone(target: DbtTarget) -> str:
    name = str(_settings(target).get("timezone") or "UTC")
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        message = f'"{name}" is not a time zone. Use a name such as Europe/Berlin.'
        raise ProjectError(message, place=target.place) from None
    return name


def attachments(target: DbtTarget) -> list[Attachment]:
    """They are read-only, as a write to one could not be taken back if the run failed."""
    found = []
    for entry in _entries(target, "attach", "path"):
        path = str(entry["path"])
        alias = str(entry.get("alias") or PurePath(path).stem)
        options = {key: entry[key] for key in ("type", "secret") if entry.get(key)}
        options |= entry.get("options") or {}
        options |= {} if path == ":memory:" else {"read_only": True}
        listed = f" ({_options(options)})" if options else ""
        found.append(Attachment(alias, f"ATTACH {literal(path)} AS {quote(alias)}{listed}"))
    return found


def setup_hooks(target: DbtTarget) -> tuple[Hook, ...]:
    script = []
    for number, entry in enumerate(_entries(target, "secrets", "type")):
        name = quote(str(entry.get("name") or f"target_secret_{number}"))
        options = {key: value for key, value in entry.items() if key not in ("name", "persistent")}
        script.append(f"CREATE OR REPLACE TEMPORARY SECRET {name} ({_options(options)})")
    script += [each.sql for each in attachments(target)]
    return tuple(Hook("the target", target.place, partial(_execute, sql)) for sql in script)


def _settings(target: DbtTarget) -> dict[str, Any]:
    sections = [target.options.get(key) or {} for key in ("config_options", "settings")]
    if not all(isinstance(each, Mapping) for each in sections):
        raise ProjectError('"settings" must be names with values.', place=target.place)
    return {str(name).lower(): value for each in sections for name, value in each.items()}


def _execute(sql: str, live: LiveRun) -> None:
    live.database.execute(sql)


def _entries(target: DbtTarget, key: str, required: str) -> list[Mapping[str, Any]]:
    entries = target.options.get(key) or []
    if not all(isinstance(each, Mapping) and each.get(required) for each in entries):
        raise ProjectError(f'"{key}" is a list of entries with a "{required}".', place=target.place)
    return list(entries)


def _options(options: Mapping[str, Any]) -> str:
    given = (f"{quote(key)} {_value(value)}" for key, value in options.items() if value is not None)
    return ", ".join(given)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{literal(str(key))}: {literal(str(each))}" for key, each in value.items())
        return f"MAP {{{', '.join(pairs)}}}"
    return f"[{', '.join(map(_value, value))}]" if isinstance(value, list) else literal(value)
