"""The statements with which a target prepares its session: its secrets and attached databases."""

from collections.abc import Mapping
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

from headrace.core.errors import ProjectError
from headrace.core.names import literal, quote
from headrace.pipeline.deferred import Hook, LiveRun
from headrace.project.formats.dbt.settings.profile import DbtTarget


class Attachment(NamedTuple):
    alias: str
    sql: str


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
