"""A dbt project with its packages, target and macros: all that rendering a template draws on."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from headrace.core.secrets.masking import is_secret_name
from headrace.project.formats.dbt.file_names import PROJECT_FILE
from headrace.project.formats.dbt.jinja.context import BaseContext
from headrace.project.formats.dbt.jinja.macros import MacroIndex
from headrace.project.formats.dbt.jinja.templates import TemplateCache
from headrace.project.formats.dbt.settings.documents import as_list, read_yaml
from headrace.project.formats.dbt.settings.packages import (
    DbtPackage,
    package_folders,
    read_package,
)
from headrace.project.formats.dbt.settings.profile import DbtTarget, read_target
from headrace.project.syntax.documents import read_text


class DbtProject(Struct, frozen=True):
    folder: Path
    root: DbtPackage
    #: By name, the root first.
    packages: dict[str, DbtPackage]
    target: DbtTarget
    #: The variables that each package's nodes see.
    variables: dict[str, dict[str, Any]]
    macros: MacroIndex
    templates: TemplateCache
    #: Whether `ref`, `source` and `this` spell out the target's database, as they do in dbt.
    names_database: bool
    #: The secret environment variables that settings use, and that so may reach any node's SQL.
    secrets: frozenset[str]


def open_project(
    folder: Path,
    *,
    target: str | None = None,
    variables: dict[str, Any] | None = None,
    profiles_dir: str | None = None,
    cache: Path | None = None,
    names_database: bool = True,
) -> DbtProject:
    """Read the settings and find the macros. `cache` is a folder for compiled templates."""
    templates, given = TemplateCache(cache), variables or {}
    private = BaseContext(templates, given, allows_secrets=True)
    chosen = read_target(folder, read_yaml(folder, PROJECT_FILE), target, private, profiles_dir)
    context = BaseContext(templates, given, {"target": chosen.for_templates()})
    root = read_package(folder, "", context)
    packages = {root.name: root}
    for path in package_folders(folder, root, private):
        package = read_package(folder, path, context)
        packages.setdefault(package.name, package)
    scoped = {
        name: package.variables_for(name) | root.variables_for(name) | given
        for name, package in packages.items()
    }
    macros = _find_macros(folder, root, packages)
    secrets = frozenset(filter(is_secret_name, context.env_vars))
    return DbtProject(
        folder, root, packages, chosen, scoped, macros, templates, names_database, secrets
    )


def _find_macros(folder: Path, root: DbtPackage, packages: dict[str, DbtPackage]) -> MacroIndex:
    orders = root.settings.entries("dispatch", required="macro_namespace")
    index = MacroIndex(
        root.name, {each["macro_namespace"]: as_list(each.get("search_order")) for each in orders}
    )
    for package in packages.values():
        tests = package.files_in("tests", suffixes=(".sql",))
        files = package.files_in("macros", suffixes=(".sql",))
        files += [file for file in tests if file.folders[:1] == ("generic",)]
        index.add(package.name, {file.path: read_text(folder, file.path) for file in files})
    return index
