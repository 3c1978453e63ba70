"""What every command needs of the target, cached so that most load neither YAML nor Jinja."""

import os
import re
from pathlib import Path

from msgspec import Struct

from headrace.cache.dependencies import Dependencies, ReadTracker
from headrace.cache.project_cache import ProjectCache
from headrace.core.errors import ProjectError, listed
from headrace.core.names import checked_namespace
from headrace.core.secrets import masking
from headrace.core.secrets.digests import keyed_digest
from headrace.pipeline.duckdb_options import DuckDbOptions
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.request import RunRequest
from headrace.project.formats.dbt.file_names import PROFILES_FILE, PROJECT_FILE

#: Options of an output that change which rows a query gives or can read.
_UNSUPPORTED = ("plugins", "filesystems", "module_paths", "remote")
#: Such as `:memory:`, `md:shop` or `s3://bucket/shop.duckdb`.
_NOT_A_FILE = re.compile(r"\w*:")


class TargetSummary(Struct, frozen=True):
    project: str
    name: str
    schema: str
    timezone: str
    duckdb: DuckDbOptions
    #: This and the next count from the project's root.
    profiles_path: str
    database_file: str | None
    lake_folder: str
    #: Those that were asked for, set or not.
    env_vars: tuple[str, ...]


class _Entry(Struct, frozen=True):
    key: str
    dependencies: Dependencies
    summary: TargetSummary


def target_summary(root: Path, request: RunRequest) -> TargetSummary:
    cache = ProjectCache(root)
    asked = (request.target, request.variables, request.profiles_dir, os.path.expanduser("~"))
    key, entry = keyed_digest(ascii(asked)), cache.load("target", _Entry)
    if entry and entry.key == key and entry.dependencies.changed_paths(root) == {}:
        for name in os.environ.keys() & entry.summary.env_vars:
            masking.note_use(name)
        return entry.summary
    tracker = ReadTracker()
    tracker.note(root, [PROJECT_FILE, PROFILES_FILE])
    summary = _read(root, request)
    tracker.note(root, [summary.profiles_path])
    tracker.unset_variables.update(summary.env_vars)
    values = {name: os.environ[name] for name in os.environ.keys() & summary.env_vars}
    settings = summary.duckdb.settings
    may_hold_secrets = settings and (values or any(map(masking.is_secret_name, settings)))
    if not may_hold_secrets and (evidence := tracker.evidence(root, values)):
        cache.save("target", _Entry(key, evidence, summary))
    return summary


def _read(root: Path, request: RunRequest) -> TargetSummary:
    from headrace.project.formats.dbt.jinja.context import BaseContext
    from headrace.project.formats.dbt.jinja.templates import TemplateCache
    from headrace.project.formats.dbt.loading.profile import duckdb_options, timezone
    from headrace.project.formats.dbt.settings.documents import read_yaml
    from headrace.project.formats.dbt.settings.profile import read_target

    context = BaseContext(TemplateCache(), request.variables, allows_secrets=True)
    settings = read_yaml(root, PROJECT_FILE)
    target = read_target(root, settings, request.target, context, request.profiles_dir)
    if lacking := [key for key in _UNSUPPORTED if target.options.get(key)]:
        message = f"Headrace does not support {listed(lacking)} in a target. Use one without."
        raise ProjectError(message, place=target.place)
    path = str(target.options["path"])
    file = None if _NOT_A_FILE.match(path) else os.path.expanduser(path)
    return TargetSummary(
        str(context.evaluate(settings.get("name", root.name), settings.place)),
        target.name,
        checked_namespace(target.schema),
        timezone(target),
        duckdb_options(target, context.env_vars),
        target.place.path,
        file,
        _lake_folder(root, target.name, path, file),
        tuple(sorted(context.env_vars)),
    )


def _lake_folder(root: Path, target: str, path: str, file: str | None) -> str:
    """One lake for each database. No other target has a say, so none can take over another's."""
    if path.startswith(":memory:"):
        return ".headrace" if target == "dev" else f".headrace-target-{_plain(target, target)}"
    # What follows a question mark may be a token, which changes.
    place = os.path.relpath(root / file, root) if file else path.partition("?")[0]
    if file and os.path.isabs(file) and place.startswith(".."):
        place = os.path.normpath(file)  # It stays the same when the project moves.
    return f".headrace-db-{_plain(Path(place).stem, place, '.duckdb')}"


def _plain(name: str, whole: str, suffix: str = "") -> str:
    """`name` fit for a folder, with a digest if it does not say all that `whole` does."""
    name = re.sub(r"[^\w-]", "_", name)[:40]
    return name if name + suffix == whole else f"{name}.{digest(whole)[:8]}"
