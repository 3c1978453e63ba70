"""Headrace's settings for a dbt project: from its target, and from headrace.toml if it has one."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import field
from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import ProjectError
from headrace.core.secrets import masking
from headrace.pipeline.request import RunRequest
from headrace.project.formats.common.settings import read_settings
from headrace.project.formats.dbt.file_names import LOCAL_FILE, SETTINGS_FILE
from headrace.project.formats.dbt.loading.target_cache import target_summary
from headrace.project.settings.config import Config
from headrace.project.settings.variables import Variables
from headrace.project.syntax.options import Reader

#: Options of headrace.toml that a dbt project has elsewhere.
_ELSEWHERE = {
    **dict.fromkeys(("name", "id", "include_paths"), "dbt_project.yml"),
    **dict.fromkeys(("targets", "default_target", "duckdb", "connections"), "profiles.yml"),
}


class DbtConfig(Config, frozen=True):
    profiles_dir: str | None = None
    #: Those of `--vars`. Templates do not see the `[vars]` of headrace.toml.
    given_variables: dict[str, Any] = field(default_factory=dict)


def read_config(root: Path, file: str, request: RunRequest, tracker: ReadTracker) -> Config:
    if request.namespace or request.defer_to or request.defer_sources_to:
        raise ProjectError("A dbt project's schemas come from its target. Use --target.")
    target = target_summary(root, request)
    tracker.note(root, [target.profiles_path])
    masking.note_name(target.schema)
    variables = {"target": target.name, **request.variables}
    config: Config = DbtConfig(
        root,
        SETTINGS_FILE,
        namespace=target.schema,
        variables=Variables(variables),
        timezone=target.timezone,
        profiles_dir=request.profiles_dir,
        given_variables=dict(request.variables),
    )
    if (root / SETTINGS_FILE).is_file():
        config = read_settings(config, LOCAL_FILE, None, RunRequest(variables=variables), _check)
    note_env_vars(config, tracker, target.env_vars)
    return replace(
        config,
        file=file,
        settings_file=SETTINGS_FILE,
        database_file=root / target.database_file if target.database_file else None,
        name=target.project,
        identity=target.project,
        is_named=True,
        target=target.name,
        duckdb=target.duckdb,
        lake_folder=target.lake_folder,
    )


def note_env_vars(config: Config, tracker: ReadTracker, names: Iterable[str]) -> None:
    """So that a change in one, even from unset to set, ends the reuse of a compile."""
    for name in names:
        if name in os.environ:
            config.variables.from_environment[name] = os.environ[name]
        else:
            tracker.unset_variables.add(name)


def _check(top: Reader) -> None:
    top.take("format", str)
    for key, file in _ELSEWHERE.items():
        if top.raw(key) is not None:
            top.fail(key, f'A dbt project has no "{key}" here. Set that in {file}.')
