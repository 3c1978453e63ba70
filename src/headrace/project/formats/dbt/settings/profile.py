"""The target: one DuckDB output of a profile in profiles.yml."""

import os
from pathlib import Path, PurePath
from typing import Any

from msgspec import Struct

from headrace.core.errors import Place, ProjectError, did_you_mean, listed
from headrace.project.formats.dbt.file_names import PROFILES_FILE
from headrace.project.formats.dbt.jinja.context import BaseContext
from headrace.project.formats.dbt.settings.documents import YamlMapping, read_yaml

#: Of an output's options, those that templates see. The others may hold credentials.
_VISIBLE = ("path", "threads", "external_root", "settings", "extensions", "attach", "plugins")


class DbtTarget(Struct, frozen=True):
    name: str
    profile: str
    database: str
    schema: str
    #: The whole output, rendered: `path`, `settings`, `attach`, `secrets` and so on.
    options: dict[str, Any]
    place: Place

    def for_templates(self) -> dict[str, Any]:
        return {key: self.options.get(key) for key in _VISIBLE} | {
            "name": self.name,
            "target_name": self.name,
            "profile_name": self.profile,
            "type": "duckdb",
            "database": self.database,
            "schema": self.schema,
        }

    def __repr__(self) -> str:
        return f"DbtTarget({self.name!r})"  # Never the credentials.


def read_target(
    root: Path,
    settings: YamlMapping,
    name: str | None,
    context: BaseContext,
    profiles_dir: str | None = None,
) -> DbtTarget:
    """`settings` is dbt_project.yml as written."""
    profile = context.evaluate(settings.get("profile"), settings.place)
    if not (profile := context.env_var("DBT_PROFILE", profile)):
        raise ProjectError('The project needs a "profile".', place=settings.place)
    profiles = _read_profiles(
        root, profile, profiles_dir or context.env_var("DBT_PROFILES_DIR", None)
    )
    if profile not in profiles:
        hint = did_you_mean(profile, profiles, f"Add it:\n{_example(profile)}")
        raise ProjectError(f'There is no profile "{profile}".{hint}', place=profiles.place)
    entry = profiles.section(profile)
    outputs = entry.section("outputs")
    name = name or context.env_var("DBT_TARGET", None)
    name = name or str(context.evaluate(entry.get("target", "default"), entry.place))
    if name not in outputs:
        message = f'The profile "{profile}" has no target "{name}". It has {listed(outputs)}.'
        raise ProjectError(message, place=entry.place)
    output = outputs.section(name)
    # The type comes first, as another adapter's credentials need not be set here.
    if (adapter := context.evaluate(output.get("type"), output.place)) != "duckdb":
        usable = [key for key in outputs if outputs.section(key).get("type") == "duckdb"]
        step = (
            f"Use --target {usable[0]}."
            if usable
            else f"Add this output, and use --target duckdb:\n{_example(profile)}"
        )
        message = f'The target "{name}" is for {adapter}, and Headrace runs on DuckDB. {step}'
        raise ProjectError(message, place=output.place)
    options = {"path": ":memory:", "threads": 1, "external_root": ".", "settings": {}}
    options |= context.evaluate(output, output.place)
    path = str(options["path"])
    database = options.get("database") or ("memory" if path == ":memory:" else PurePath(path).stem)
    schema = str(options.get("schema", "main"))
    return DbtTarget(name, profile, str(database), schema, options, output.place)


def _read_profiles(root: Path, profile: str, chosen: str | None) -> YamlMapping:
    folders = [root / chosen] if chosen else [root, Path.home() / ".dbt"]
    for folder in folders:
        if (file := folder / PROFILES_FILE).is_file():
            return read_yaml(root, file.name if folder == root else os.fspath(file))
    message = f"There is no {PROFILES_FILE} in {listed(folders)}. Add one:\n{_example(profile)}"
    raise ProjectError(message)


def _example(profile: str) -> str:
    return (
        f"  {profile}:\n    target: duckdb\n    outputs:\n"
        "      duckdb: {type: duckdb, path: dev.duckdb}"
    )
