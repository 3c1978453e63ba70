"""The options of the project file, and of the local file that overrides it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from msgspec.structs import replace

from headrace.core.addresses import Address, address_in
from headrace.core.errors import LakeError, Place, Problem, ProjectError, did_you_mean
from headrace.core.names import checked_namespace
from headrace.core.units import bytes_in, seconds_in
from headrace.pipeline.checks import Severity
from headrace.pipeline.request import RunRequest
from headrace.project.declarations.python_environment import read_environment
from headrace.project.settings.config import CACHE_SIZE, Config
from headrace.project.settings.duckdb_options import active_options
from headrace.project.settings.exports import read_exports
from headrace.project.settings.parameters import read_parameters
from headrace.project.settings.targets import Targets, read_concurrency
from headrace.project.settings.variables import Variables, plain, spelling
from headrace.project.syntax.documents import read_document
from headrace.project.syntax.options import Options, Reader

_UNSUPPORTED = {
    *("attach", "constants", "dbt", "extensions", "janitor", "microbatches", "providers"),
    *("references", "rules", "scenario", "scenario_timeout", "scopes", "settings", "sinks"),
    *("snapshots", "test_timeout", "unit_test_max_real_models"),
}
#: SQLBuild's settings, with the values that say what Headrace does anyway.
_FIXED_SETTINGS = {
    "table_promotion_mode": ("staged",),
    "default_audit_run_scope": ("final", "delta_and_final"),
    "column_contract_mode": ("implicit",),
    "query_change_tracking": (True,),
    "microbatch_concurrency": (False,),
}


def read_settings(
    base: Config,
    local_file: str,
    name_section: str | None,
    request: RunRequest,
    check: Callable[[Reader], None] = lambda top: None,
) -> Config:
    """`base` with what its project file and the command set. Raises all that is wrong with them.

    `check` reads or refuses options that are particular to the format.
    """
    assert base.file
    options, local = read_document(base.root, base.file), Options(Place(base.file))
    if (base.root / local_file).is_file():
        local = read_document(base.root, local_file)
    top = Reader(options.overlaid(local, deep=True), list[Problem](), "The project file")
    local_variables = plain(top.nested(local.get("vars"), local.place, '"vars"').options)
    check(top)
    named = _with_name(base, top, name_section)
    config = _with_options(named, top, request, local_variables | dict(request.variables))
    if top.problems:
        raise ProjectError(*dict.fromkeys(top.problems))
    return config


def _with_name(base: Config, top: Reader, section: str | None) -> Config:
    about, folder = top.section(section) if section else top, base.root.name
    name = about.take("name", str)
    identity = about.raw("id") or name
    about.take("description", str)
    if section:
        about.finish()
    return replace(
        base, name=name or folder, identity=str(identity or folder), is_named=bool(identity)
    )


def _with_options(
    base: Config, top: Reader, request: RunRequest, overrides: dict[str, Any]
) -> Config:
    _check_engine(top)
    variables = Variables(overrides)
    declared = plain(variables.filled(top.section("vars").options, top.problems, "vars"))
    overrides = {name: declared.get(name) for name in overrides} | dict(request.variables)
    variables.values = declared | overrides
    targets = Targets(top, variables)
    target = targets.active(request.target)
    variables.values |= target.variables | overrides
    own = target.schema or base.namespace
    namespace = checked_namespace(request.namespace or own)
    loading = request.defer_sources_to or target.defer_sources_to
    loader = targets.named(loading) if loading else target
    settings = top.section("settings")
    _check_fixed_settings(settings)
    concurrency = read_concurrency(settings)
    defaults = Reader(
        variables.filled(top.section("defaults").options, top.problems), top.problems, '"defaults"'
    )
    includes = top.place("include_paths")
    config = replace(
        base,
        target=target.name,
        namespace=namespace,
        is_moved=namespace != own,
        seed_namespace=defaults.take("seed_schema", str),
        function_namespace=defaults.take("function_schema", str),
        managed_namespace=loader.loader_schema or loader.schema,
        deferred_namespace=request.defer_to
        and (targets.named(request.defer_to).schema or base.namespace),
        loader_namespace=target.loader_schema or target.schema,
        auto_load=settings.take("auto_load_sources", bool) is not False,
        variables=variables,
        sql_analysis=settings.take("sql_analysis", bool) is not False,
        timezone=_read_timezone(top, base.timezone),
        duckdb=active_options(top, target.connection, variables),
        lake=_read_lake(top, base.root, variables),
        cache_size=_read_cache_size(top),
        keep_history=_read_keep_history(top),
        concurrency=target.concurrency or concurrency,
        audit_severity=settings.take("default_audit_severity", Severity) or "error",
        environment=read_environment(defaults, "python_version"),
        parameters=read_parameters(top),
        exports=read_exports(top),
        include_paths=tuple(
            (str(pattern), Place(includes.path, getattr(pattern, "line", includes.line)))
            for pattern in top.take("include_paths", list) or ()
        ),
        defaults=_without(
            defaults.options, "python_version", "pip", "seed_schema", "function_schema"
        ),
        path_defaults={
            path: entry.options for path, entry in top.sections("path_defaults", "Path")
        },
    )
    settings.finish(_UNSUPPORTED)
    top.finish(_UNSUPPORTED)
    return config


def _read_lake(top: Reader, root: Path, variables: Variables) -> Address | None:
    if named := top.take("lake", str):
        try:
            return address_in(variables.fill(named, top.place("lake"), top.problems), root)
        except LakeError as error:
            top.fail("lake", str(error))
    return None


def _read_cache_size(top: Reader) -> int:
    try:
        return bytes_in(size) if (size := top.take("cache_size", str)) else CACHE_SIZE
    except ProjectError as error:
        top.fail("cache_size", str(error))
        return CACHE_SIZE


def _read_keep_history(top: Reader) -> str | None:
    span: str | None = top.take("keep_history", str)
    try:
        if span is not None:
            seconds_in(span)
    except ProjectError as error:
        top.fail("keep_history", str(error))
    return span


def _check_fixed_settings(settings: Reader) -> None:
    for key, allowed in _FIXED_SETTINGS.items():
        if (value := settings.raw(key)) is not None and value not in allowed:
            settings.fail(key, f"Headrace does not support {key} = {spelling(value)}. Remove it.")


def _without(options: Options, *keys: str) -> Options:
    rest = Options(options.place).overlaid(options)
    for key in keys:
        rest.pop(key, None)
    return rest


def _check_engine(top: Reader) -> None:
    """SQLBuild's DuckDB connection is accepted, and the lake serves in its place."""
    if (adapter := top.take("adapter", str)) not in (None, "duckdb"):
        top.fail("adapter", f'Headrace runs on DuckDB, not on "{adapter}". Set adapter = "duckdb".')


def _read_timezone(top: Reader, default: str) -> str:
    name: str = top.take("timezone", str) or default
    try:
        if name != "UTC":
            ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones(), "Use a name such as Europe/Berlin.")
        top.fail("timezone", f'"{name}" is not a time zone.{hint}')
    return name
