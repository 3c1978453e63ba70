"""Headrace's settings for a dbt project, which come from its name and its target."""

import os
from collections.abc import Iterable
from pathlib import Path

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import ProjectError, listed
from headrace.core.names import checked_namespace
from headrace.core.secrets import masking
from headrace.pipeline.request import RunRequest
from headrace.project.formats.dbt.jinja.context import Context
from headrace.project.formats.dbt.jinja.templates import Templates
from headrace.project.formats.dbt.loading.profile import duckdb_options, timezone
from headrace.project.formats.dbt.settings.documents import read_yaml
from headrace.project.formats.dbt.settings.profile import DbtTarget, read_target
from headrace.project.settings.config import Config
from headrace.project.settings.variables import Variables

#: Options of an output that change which rows a query gives or can read.
_UNSUPPORTED = ("plugins", "filesystems", "module_paths", "remote")


def read_config(root: Path, file: str, request: RunRequest, tracker: ReadTracker) -> Config:
    if request.namespace or request.defer_to or request.defer_sources_to:
        raise ProjectError("A dbt project's schemas come from its target. Use --target.")
    context = Context(Templates(), request.variables, allows_secrets=True)
    settings = read_yaml(root, file)
    target = read_target(root, settings, request.target, context)
    tracker.note(root, [target.place.path])
    _check_options(target)
    masking.note_name(target.schema)
    name = str(context.evaluate(settings.get("name", root.name), settings.place))
    config = Config(
        root,
        file,
        name=name,
        identity=name,
        target=target.name,
        namespace=checked_namespace(target.schema),
        variables=Variables(request.variables),
        timezone=timezone(target),
        duckdb=duckdb_options(target, context.env_vars),
    )
    note_env_vars(config, tracker, context.env_vars)
    return config


def note_env_vars(config: Config, tracker: ReadTracker, names: Iterable[str]) -> None:
    """So that a change in one, even from unset to set, ends the reuse of a compile."""
    for name in names:
        if name in os.environ:
            config.variables.from_environment[name] = os.environ[name]
        else:
            tracker.unset_variables.add(name)


def _check_options(target: DbtTarget) -> None:
    if lacking := [key for key in _UNSUPPORTED if target.options.get(key)]:
        message = f"Headrace does not support {listed(lacking)} in a target. Use one without."
        raise ProjectError(message, place=target.place)
