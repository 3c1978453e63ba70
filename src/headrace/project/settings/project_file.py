"""The project file, in each of its formats."""

from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from msgspec.structs import replace

from headrace.cache.dependencies import Witness
from headrace.core.addresses import Address, address_in
from headrace.core.errors import LakeError, Place, Problem, ProjectError, did_you_mean, listed
from headrace.core.names import checked_namespace
from headrace.core.units import bytes_in, seconds_in
from headrace.model.checks import Severity
from headrace.project.declarations.python_environment import read_environment
from headrace.project.settings.config import CACHE_SIZE, Choices, Config, Format
from headrace.project.settings.parameters import read_parameters
from headrace.project.settings.targets import Targets, read_concurrency
from headrace.project.settings.variables import Variables, plain, spelling
from headrace.project.syntax.documents import read_document
from headrace.project.syntax.options import Options, Reader

DBT_FILE = "dbt_project.yml"
_FILES: dict[str, Format] = {
    "headrace.toml": "headrace",
    "sqlbuild_project.toml": "sqlbuild",
    "bauplan_project.yaml": "bauplan",
    "bauplan_project.yml": "bauplan",
}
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


def find_root(start: Path) -> Path | None:
    """The nearest folder with a project file, from `start` up."""
    folders = (start, *start.parents)
    return next((f for f in folders if any((f / name).is_file() for name in _FILES)), None)


def no_project(folder: Path) -> ProjectError:
    if (folder / DBT_FILE).is_file():
        return ProjectError(
            f"{folder} is a dbt project, which Headrace does not run. Start one beside it with "
            "`headrace init DIR`, and move the models over as the manual's docs/dbt.md shows."
        )
    return ProjectError(
        f"There is no project in {folder}: no {listed(list(_FILES)[:3])}. Make one with "
        "`headrace init`, or name its folder with --project-dir."
    )


def load_config(root: Path, choices: Choices) -> Config:
    """Read the project file in `root`, or raise all that is wrong with it."""
    witness = Witness()
    witness.note(root, _FILES)
    files = [name for name in _FILES if (root / name).is_file()]
    if not files:
        if choices != Choices():
            raise no_project(root)
        return Config(root)
    if len(files) > 1 and files[0] != "headrace.toml":
        raise ProjectError(f"{root} has both {files[0]} and {files[1]}. Keep one.")
    file, problems = files[0], list[Problem]()
    options, local = read_document(root, file), Options(Place(file))
    witness.note(root, [local_file := f"{_FILES[file]}_local.toml"])
    if (root / local_file).is_file():
        local = read_document(root, local_file)
    top = Reader(options.overlaid(local, deep=True), problems, "The project file")
    local_variables = plain(top.nested(local.get("vars"), local.place, '"vars"').options)
    config = _read(top, root, file, choices, local_variables | dict(choices.variables))
    if problems:
        raise ProjectError(*dict.fromkeys(problems))
    return replace(config, witness=witness)


def _read(
    top: Reader, root: Path, file: str, choices: Choices, overrides: dict[str, Any]
) -> Config:
    is_bauplan = _FILES[file] == "bauplan"
    about = top.section("project") if is_bauplan else top
    name = about.take("name", str)
    identity = str(about.raw("id") or name or root.name)
    about.take("description", str)
    if is_bauplan:
        about.finish()
    _check_engine(top)
    variables = Variables(overrides)
    declared = plain(variables.filled(top.section("vars").options, top.problems, "vars"))
    overrides = {name: declared.get(name) for name in overrides} | dict(choices.variables)
    variables.values = declared | overrides
    targets = Targets(top, variables)
    target = targets.active(choices.target)
    variables.values |= target.variables | overrides
    fallback = "bauplan" if is_bauplan else "public"
    own = target.schema or fallback
    namespace = checked_namespace(choices.namespace or own)
    loading = choices.defer_sources_to or target.defer_sources_to
    loader = targets.named(loading) if loading else target
    settings = _read_settings(top.section("settings"))
    concurrency = read_concurrency(settings)
    defaults = Reader(
        variables.filled(top.section("defaults").options, top.problems), top.problems, '"defaults"'
    )
    config = Config(
        root=root,
        file=file,
        format=_FILES[file],
        name=name or root.name,
        identity=identity,
        is_named=bool(about.raw("id") or name),
        target=target.name,
        namespace=namespace,
        is_moved=namespace != own,
        seed_namespace=defaults.take("seed_schema", str),
        function_namespace=defaults.take("function_schema", str),
        managed_namespace=loader.loader_schema or loader.schema,
        deferred_namespace=choices.defer_to
        and (targets.named(choices.defer_to).schema or fallback),
        loader_namespace=target.loader_schema or target.schema,
        auto_load=settings.take("auto_load_sources", bool) is not False,
        variables=variables,
        sql_analysis=settings.take("sql_analysis", bool) is not False,
        timezone=_read_timezone(top),
        lake=_read_lake(top, root, variables),
        cache_size=_read_cache_size(top),
        keep_history=_read_keep_history(top),
        concurrency=target.concurrency or concurrency,
        audit_severity=settings.take("default_audit_severity", Severity) or "error",
        environment=read_environment(defaults, "python_version"),
        parameters=read_parameters(top),
        include_paths=tuple(
            (str(pattern), Place(file, getattr(pattern, "line", top.place("include_paths").line)))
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


def _read_settings(settings: Reader) -> Reader:
    for key, allowed in _FIXED_SETTINGS.items():
        if (value := settings.raw(key)) is not None and value not in allowed:
            settings.fail(key, f"Headrace does not support {key} = {spelling(value)}. Remove it.")
    return settings


def _without(options: Options, *keys: str) -> Options:
    rest = Options(options.place).overlaid(options)
    for key in keys:
        rest.pop(key, None)
    return rest


def _check_engine(top: Reader) -> None:
    """SQLBuild's DuckDB connection is accepted, and the lake serves in its place."""
    if (adapter := top.take("adapter", str)) not in (None, "duckdb"):
        top.fail("adapter", f'Headrace runs on DuckDB, not on "{adapter}". Set adapter = "duckdb".')
    for _, connection in top.sections("connections", "Connection"):
        connection.take("database", str)
        connection.finish(_UNSUPPORTED)


def _read_timezone(top: Reader) -> str:
    name: str = top.take("timezone", str) or "UTC"
    try:
        if name != "UTC":
            ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones(), "Use a name such as Europe/Berlin.")
        top.fail("timezone", f'"{name}" is not a time zone.{hint}')
    return name
