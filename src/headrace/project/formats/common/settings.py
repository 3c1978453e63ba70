"""The options of the project file, and of the local file that overrides it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from headrace.core.addresses import Address, address_in
from headrace.core.errors import LakeError, Place, Problem, ProjectError, did_you_mean
from headrace.core.names import checked_namespace
from headrace.core.units import bytes_in, seconds_in
from headrace.pipeline.policies import Severity
from headrace.pipeline.request import RunRequest
from headrace.project.declarations.python_environment import read_environment
from headrace.project.settings.config import CACHE_SIZE, Config, Rendering
from headrace.project.settings.connections import Connections
from headrace.project.settings.databases import Databases, own_database, read_attached
from headrace.project.settings.defaults import read_sql_analysis
from headrace.project.settings.duckdb_options import active_options
from headrace.project.settings.exports import read_exports
from headrace.project.settings.limits import read_limits
from headrace.project.settings.parameters import read_parameters
from headrace.project.settings.targets import Targets, TargetSettings, read_concurrency
from headrace.project.settings.variables import Variables, plain
from headrace.project.syntax.documents import read_document
from headrace.project.syntax.options import Options, Reader

_UNSUPPORTED = ("dbt", "providers")
_NOT_FOR_MODELS = (
    *("python_version", "pip", "seed_schema", "function_schema"),
    *("seed_database", "function_database"),
)
#: Sections and settings for SQLBuild's own commands, linter and bookkeeping. They change no row.
_SECTIONS_WITHOUT_EFFECT = (
    *("git", "janitor", "recall", "references", "review", "rules", "scenario", "scopes"),
    *("cost", "diff", "format", "migrations", "sinks", "skills"),
)
_SETTINGS_WITHOUT_EFFECT = (
    *("default_audit_run_scope", "delta_compile", "microbatch_concurrency"),
    *("query_change_tracking", "require_sql_analysis", "table_promotion_mode"),
    "unit_test_max_real_models",
)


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
    top.take("on_failure", str)  # `runner/failure_hook.py` reads it, even from a faulty file.
    variables = Variables(overrides)
    declared = plain(variables.filled(top.section("vars").options, top.problems, "vars"))
    overrides = {name: declared.get(name) for name in overrides} | dict(request.variables)
    variables.values = declared | overrides
    targets = Targets(top, variables)
    target = targets.active(request.target)
    variables.values |= target.variables | overrides
    variables.context = {"run.target": target.name or ""}
    connections = Connections(top)
    connection = connections.active(target.name, target.connection)
    databases = Databases(
        own_database(connections.all), target.database, read_attached(connection, variables)
    )

    def namespace_of(each: TargetSettings, schema: str | None = None) -> str:
        return databases.namespace(each.database, schema or each.schema or base.namespace)

    def loaded_in(each: TargetSettings) -> str | None:
        is_set = each.loader_schema or each.schema or each.database
        return namespace_of(each, each.loader_schema) if is_set else None

    own = namespace_of(target)
    namespace = checked_namespace(request.namespace or own)
    if base.targets_override:
        overriding = namespace if target.schema else None
        databases = replace(databases, overrides=True, overriding_namespace=overriding)
    deferred = targets.named(request.defer_to) if request.defer_to else None
    loading = request.defer_sources_to or target.defer_sources_to
    loader = targets.named(loading) if loading else target
    settings = top.section("settings")
    concurrency = read_concurrency(settings)
    written = top.section("defaults").options
    defaults = Reader(variables.filled(_only(written), top.problems), top.problems, '"defaults"')
    shared = defaults.take("schema", str) if base.targets_override and not target.schema else None
    seeds, functions = (defaults.take(f"{k}_schema", str) or shared for k in ("seed", "function"))
    limits = top.nested(target.execution_limits, top.place("targets"), '"execution_limits"')
    contracts = settings.take("column_contract_mode", Literal["implicit", "explicit"])
    includes = top.place("include_paths")
    config = replace(
        base,
        target=target.name,
        namespace=namespace,
        is_moved=namespace != own,
        seed_namespace=seeds and namespace_of(target, seeds),
        function_namespace=functions and namespace_of(target, functions),
        databases=databases,
        seed_database=defaults.take("seed_database", str) or defaults.take("database", str),
        function_database=defaults.take("function_database", str) or defaults.take("database", str),
        managed_namespace=loaded_in(loader),
        deferred_namespace=namespace_of(deferred) if deferred else None,
        defers_all=bool(base.targets_override and deferred and deferred.schema),
        loader_namespace=loaded_in(target),
        auto_load=settings.take("auto_load_sources", bool) is not False,
        variables=variables,
        sql_analysis=read_sql_analysis(settings) is not False,
        collection_rendering=_read_rendering(top),
        requires_columns=contracts != "explicit",
        limits=read_limits(top, settings, limits),
        timezone=_read_timezone(top, base.timezone),
        duckdb=active_options(top, connection, variables),
        lake=_read_lake(top, base.root, variables),
        cache_size=_read_cache_size(top),
        keep_history=_read_keep_history(top),
        branch_from_git=top.take("branch_from_git", bool | str) or False,
        concurrency=target.concurrency or concurrency,
        requires_origins=target.requires_origins,
        audit_severity=settings.take("default_audit_severity", Severity) or "error",
        environment=read_environment(defaults, "python_version"),
        parameters=read_parameters(top),
        exports=read_exports(top),
        include_paths=tuple(
            (str(pattern), Place(includes.path, getattr(pattern, "line", includes.line)))
            for pattern in top.take("include_paths", list) or ()
        ),
        defaults=_without(written, *_NOT_FOR_MODELS),
        path_defaults={
            path: entry.options for path, entry in top.sections("path_defaults", "Path")
        },
    )
    settings.untaken(_SETTINGS_WITHOUT_EFFECT)
    settings.finish()
    top.untaken(_SECTIONS_WITHOUT_EFFECT)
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


def _read_rendering(top: Reader) -> Rendering:
    section = top.section("constants")
    rendering: Rendering = section.take("collection_rendering", Rendering) or "value_list"
    section.finish()
    return rendering


def _only(defaults: Options) -> Options:
    """The defaults that are read here. The rest are filled in for each model, with its context."""
    shared = (key for key in ("database", "schema") if "CTX:" not in str(defaults.get(key)))
    return _without(defaults, *(defaults.keys() - {*_NOT_FOR_MODELS, *shared}))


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
    if name == "UTC":
        return name
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones(), "Use a name such as Europe/Berlin.")
        top.fail("timezone", f'"{name}" is not a time zone.{hint}')
    return name
