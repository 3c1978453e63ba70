"""The project file, in each of its formats."""

from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from msgspec import Struct

from headrace.graph.code import Environment
from headrace.graph.errors import Place, Problem, ProjectError, did_you_mean, listed
from headrace.graph.names import checked_namespace
from headrace.graph.nodes import Severity, Writing
from headrace.project.documents import read_document
from headrace.project.environment import read_environment
from headrace.project.options import Options, Reader
from headrace.project.parameters import Parameter, read_parameters

Format = Literal["headrace", "sqlbuild", "bauplan"]

_FILES: dict[str, Format] = {
    "headrace.toml": "headrace",
    "sqlbuild_project.toml": "sqlbuild",
    "bauplan_project.yaml": "bauplan",
    "bauplan_project.yml": "bauplan",
}
_UNSUPPORTED = {
    *("vars", "scopes", "rules", "providers", "dbt", "janitor", "scenario", "constants", "sinks"),
    *("database", "loader_schema", "defer_sources_to", "clone", "execution_limits", "diff"),
    *("missing_migration_origin", "extensions", "settings", "attach", "sql_analysis"),
    *("auto_load_sources", "table_promotion_mode", "default_audit_run_scope", "test_timeout"),
    *("column_contract_mode", "query_change_tracking", "unit_test_max_real_models"),
    *("scenario_timeout", "microbatch_concurrency"),
}


class Config(Struct, frozen=True):
    root: Path
    #: The project file's name. None outside a project.
    file: str | None = None
    format: Format = "headrace"
    name: str = ""
    #: What owns the project's tables: its id, else its name.
    identity: str = ""
    target: str | None = None
    namespace: str = "public"
    timezone: str = "UTC"
    lake: Path | None = None
    concurrency: int | None = None
    audit_severity: Severity = "error"
    environment: Environment | None = None
    parameters: dict[str, Parameter] = {}
    include_paths: tuple[tuple[str, Place], ...] = ()
    #: Model options for the whole project, and for folders under models/.
    defaults: Options | None = None
    path_defaults: dict[str, Options] = {}

    @property
    def writing(self) -> Writing:
        return Writing.NONE if self.format == "bauplan" else Writing.TABLE


def find_root(start: Path) -> Path | None:
    """The nearest folder with a project file, from `start` up."""
    folders = (start, *start.parents)
    return next((f for f in folders if any((f / name).is_file() for name in _FILES)), None)


def no_project(folder: Path) -> ProjectError:
    return ProjectError(
        f"There is no project in {folder}: no {listed(list(_FILES)[:3])}. Make one with "
        "`headrace init`, or name its folder with --project-dir."
    )


def load_config(root: Path, target: str | None) -> Config:
    """Read the project file in `root`, or raise all that is wrong with it."""
    files = [name for name in _FILES if (root / name).is_file()]
    if not files:
        if target:
            raise no_project(root)
        return Config(root)
    if len(files) > 1 and files[0] != "headrace.toml":
        raise ProjectError(f"{root} has both {files[0]} and {files[1]}. Keep one.")
    file, problems = files[0], list[Problem]()
    options = read_document(root, file)
    if (root / (local := f"{_FILES[file]}_local.toml")).is_file():
        options = options.overlaid(read_document(root, local), deep=True)
    config = _read(Reader(options, problems, "The project file"), root, file, target)
    if problems:
        raise ProjectError(*problems)
    return config


def _read(top: Reader, root: Path, file: str, wanted_target: str | None) -> Config:
    is_bauplan = _FILES[file] == "bauplan"
    about = top.section("project") if is_bauplan else top
    name = about.take("name", str)
    identity = str(about.raw("id") or name or root.name)
    about.take("description", str)
    if is_bauplan:
        about.finish()
    _check_engine(top)
    target, schema, concurrency = _read_targets(top, wanted_target)
    settings = top.section("settings")
    defaults = top.section("defaults")
    lake = top.take("lake", str)
    config = Config(
        root=root,
        file=file,
        format=_FILES[file],
        name=name or root.name,
        identity=identity,
        target=target,
        namespace=schema or ("bauplan" if is_bauplan else "public"),
        timezone=_read_timezone(top),
        lake=root / Path(lake).expanduser() if lake else None,
        concurrency=concurrency or _read_concurrency(settings),
        audit_severity=settings.take("default_audit_severity", Severity) or "error",
        environment=read_environment(defaults, "python_version"),
        parameters=read_parameters(top),
        include_paths=tuple(
            (str(pattern), Place(file, getattr(pattern, "line", top.place("include_paths").line)))
            for pattern in top.take("include_paths", list) or ()
        ),
        defaults=_without(defaults.options, "python_version", "pip"),
        path_defaults={
            path: entry.options for path, entry in top.sections("path_defaults", "Path")
        },
    )
    settings.finish(_UNSUPPORTED)
    top.finish(_UNSUPPORTED)
    return config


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


def _read_targets(top: Reader, wanted: str | None) -> tuple[str | None, str | None, int | None]:
    """The active target's name, schema and concurrency."""
    targets = {}
    for name, target in top.sections("targets", "Target"):
        target.take("connection", str)
        schema = target.take("schema", str)
        try:
            targets[name] = (name, schema and checked_namespace(schema), _read_concurrency(target))
        except ProjectError as error:
            target.fail("schema", str(error))
            targets[name] = (name, None, None)
        target.finish(_UNSUPPORTED)
    local, default = top.take("target", str), top.take("default_target", str)
    active = wanted or local or default or (next(iter(targets)) if len(targets) == 1 else None)
    if active in targets:
        return targets[active]
    if active:
        hint = did_you_mean(active, targets, f"Its targets: {listed(targets) or 'none'}.")
        key = "targets" if wanted else "target" if local else "default_target"
        top.fail(key, f'The project has no target "{active}".{hint}')
    elif targets:
        top.fail("targets", "There are several targets. Set default_target, or pass --target.")
    return None, None, None


def _read_concurrency(section: Reader) -> int | None:
    value: int | None = section.take("concurrency", int)
    if value is not None and not 1 <= value <= 1024:
        section.fail("concurrency", '"concurrency" must be from 1 to 1024.')
    return value


def _read_timezone(top: Reader) -> str:
    name: str = top.take("timezone", str) or "UTC"
    try:
        if name != "UTC":
            ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones(), "Use a name such as Europe/Berlin.")
        top.fail("timezone", f'"{name}" is not a time zone.{hint}')
    return name
