"""A resource's configuration: the layers that set it, their order, and how they combine."""

from collections.abc import Iterator, Mapping
from typing import Any

from headrace.core.errors import ProjectError
from headrace.project.formats.dbt.manifest import Kind
from headrace.project.formats.dbt.settings.documents import as_list
from headrace.project.formats.dbt.settings.packages import DbtPackage

HOOKS = ("pre-hook", "post-hook")
_SPELLINGS = {"pre_hook": "pre-hook", "post_hook": "post-hook"}
_MERGED = frozenset({"meta", "quoting", "column_types", "docs", "contract", "grants"})
_SECTIONS: dict[Kind, tuple[str, ...]] = {
    "model": ("models",),
    "seed": ("seeds",),
    "snapshot": ("snapshots",),
    "source": ("sources",),
    "test": ("tests", "data_tests"),
    "unit_test": ("unit_tests",),
    "exposure": ("exposures",),
    "analysis": ("analyses",),
}
_ANY: dict[str, Any] = {"enabled": True, "tags": [], "meta": {}}
_NAMED = _ANY | {"alias": None, "schema": None, "database": None}
_BUILT: dict[str, Any] = _NAMED | {
    "pre-hook": [],
    "post-hook": [],
    "quoting": {},
    "column_types": {},
    "persist_docs": {},
    "grants": {},
    "contract": {"enforced": False, "alias_types": True},
    "full_refresh": None,
    "unique_key": None,
    "incremental_strategy": None,
    "on_schema_change": "ignore",
}
_DEFAULTS: dict[Kind, dict[str, Any]] = {
    "model": _BUILT | {"materialized": "view", "access": "protected"},
    "seed": _BUILT | {"materialized": "seed", "delimiter": ",", "quote_columns": None},
    "snapshot": _BUILT | {"materialized": "snapshot"},
    "test": _NAMED
    | {
        "materialized": "test",
        "schema": "dbt_test__audit",
        "severity": "ERROR",
        "where": None,
        "limit": None,
        "fail_calc": "count(*)",
        "warn_if": "!= 0",
        "error_if": "!= 0",
        "store_failures": None,
        "store_failures_as": None,
    },
}


def default_config(kind: Kind) -> dict[str, Any]:
    return dict(_DEFAULTS.get(kind, _ANY))


def configure(
    kind: Kind, fqn: tuple[str, ...], package: DbtPackage, root: DbtPackage, *own: Mapping[str, Any]
) -> dict[str, Any]:
    """Weakest first: defaults, its package's file, its own layers, and the root project's file."""
    layers = [*_project_layers(package, kind, fqn), *own]
    if package is not root:
        layers += _project_layers(root, kind, fqn)
    config = default_config(kind)
    for layer in layers:
        for key, value in layer.items():
            key = _SPELLINGS.get(key, key)
            config[key] = _combined(key, config.get(key), value)
    if not isinstance(config["enabled"], bool):
        raise ProjectError(
            f'"enabled" must be true or false, not {config["enabled"]!r}. '
            "In a template, end the expression with `| as_bool`."
        )
    return config


def hook_sql(hook: Any) -> str:
    """A hook is its SQL, or a mapping with `sql` and `transaction`."""
    if isinstance(hook, Mapping) and "sql" not in hook:
        raise ProjectError('A hook needs "sql".')
    return str(hook["sql"] if isinstance(hook, Mapping) else hook)


def _combined(key: str, old: Any, new: Any) -> Any:
    if key in HOOKS:
        added = [each if isinstance(each, Mapping) else {"sql": each} for each in as_list(new)]
        return [*(old or ()), *({"transaction": True, **e, "sql": hook_sql(e)} for e in added)]
    if key in ("tags", "packages"):
        return list(dict.fromkeys([*(old or ()), *map(str, as_list(new))]))
    if key in _MERGED:
        if not isinstance(new or {}, Mapping):
            raise ProjectError(f'"{key}" must hold keys and values.')
        return {**(old or {}), **(new or {})}
    return new


def _project_layers(
    package: DbtPackage, kind: Kind, fqn: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    """What dbt_project.yml sets at each step of the way to a resource."""
    for section in _SECTIONS.get(kind, ()):
        level = package.settings.get(section)
        for step in (*fqn, None):
            if not isinstance(level, dict):
                break
            yield {
                str(key).removeprefix("+").strip(): value
                for key, value in level.items()
                if str(key).startswith("+") or not isinstance(value, dict)
            }
            level = level.get(step)
