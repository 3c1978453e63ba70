"""A package: a folder with a dbt_project.yml. The project itself is the root package."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from msgspec import Struct

from headrace.core.errors import ProjectError
from headrace.project.formats.dbt.file_names import PROJECT_FILE
from headrace.project.formats.dbt.jinja.context import BaseContext
from headrace.project.formats.dbt.settings.documents import YamlMapping, as_list, read_yaml
from headrace.project.syntax.documents import read_text

_REQUIREMENT_FILES = ("packages.yml", "dependencies.yml")
_IGNORE_FILE = ".dbtignore"
#: For each kind of folder: its option, the option's older name, and its default.
FOLDERS = {
    "models": ("model-paths", "source-paths", "models"),
    "seeds": ("seed-paths", "data-paths", "seeds"),
    "snapshots": ("snapshot-paths", None, "snapshots"),
    "analyses": ("analysis-paths", None, "analyses"),
    "tests": ("test-paths", None, "tests"),
    "macros": ("macro-paths", None, "macros"),
    "docs": ("docs-paths", None, None),
    "functions": ("function-paths", None, "functions"),
}
#: What is rendered later, with the names of the node that uses it.
LATE_KEYS = frozenset({"pre-hook", "post-hook", "pre_hook", "post_hook"})
_LATE_SETTINGS = ("vars", "on-run-start", "on-run-end", "query-comment")
#: What marks a model as being in Headrace's own format, by its file's suffix.
_NATIVE = {
    ".sql": re.compile(r"(?>\s|--(?!\s*headrace:)[^\n]*|/\*.*?\*/)*+(MODEL\s*\(|--)", re.I | re.S),
    ".py": re.compile(r"(?!.*^def model\(dbt\b).*^(import|from) headrace\b", re.M | re.S),
}


class ProjectFile(NamedTuple):
    #: From the project's root.
    path: str
    #: Those between the folder that the package lists and the file.
    folders: tuple[str, ...]
    stem: str
    suffix: str


class DbtPackage(Struct, frozen=True):
    name: str
    #: From the project's root. Empty for the root package.
    folder: str
    settings: YamlMapping
    files: dict[str, list[ProjectFile]]
    #: The folders that were looked in for those files, whether or not they exist.
    searched: list[str]
    #: Models in Headrace's own format. They count even if .dbtignore hides them from dbt.
    native_models: list[ProjectFile]

    def files_in(self, *kinds: str, suffixes: tuple[str, ...]) -> list[ProjectFile]:
        found = {file.path: file for kind in kinds for file in self.files[kind]}
        return [file for file in found.values() if file.suffix in suffixes]

    def variables_for(self, package: str) -> dict[str, Any]:
        """The `vars` that this package sets for a package's nodes."""
        variables = self.settings.section("vars")
        scoped = variables.get(package)
        return variables | (scoped if isinstance(scoped, dict) else {})


def input_paths(package: DbtPackage) -> list[str]:
    """Every file and folder whose change, arrival or removal can change the package."""
    names = (PROJECT_FILE, *_REQUIREMENT_FILES, _IGNORE_FILE)
    files = (
        file.path for each in (*package.files.values(), package.native_models) for file in each
    )
    return [*(os.path.join(package.folder, name) for name in names), *package.searched, *files]


def read_package(root: Path, folder: str, context: BaseContext) -> DbtPackage:
    written = read_yaml(root, os.path.join(folder, PROJECT_FILE))
    late = {key: written.pop(key) for key in _LATE_SETTINGS if key in written}
    settings = context.evaluate(written, written.place, skip=LATE_KEYS)
    settings.update(late)
    if not isinstance(name := settings.get("name"), str):
        raise ProjectError('The project needs a "name".', place=written.place)
    is_ignored = _ignore_test(root, folder)
    files: dict[str, list[ProjectFile]] = {}
    searched: list[str] = []
    native: list[ProjectFile] = []
    for kind, (option, older, default) in FOLDERS.items():
        listed = as_list(settings.get(option, settings.get(older, default)))
        tops = [os.path.join(folder, str(each)) for each in listed]
        searched += tops
        files[kind] = []
        for file in (file for top in tops for file in _walk(root, top, searched)):
            if (kind, folder) == ("models", "") and _is_native(root, file):
                native.append(file)
            elif not is_ignored(file.path):
                files[kind].append(file)
            elif kind == "models":
                searched.append(file.path)  # An edit may make it native.
    return DbtPackage(name, folder, settings, files, searched, native)


def install_folder(settings: YamlMapping) -> str:
    return str(settings.get("packages-install-path", "dbt_packages"))


def requirements(root: Path, folder: str, context: BaseContext) -> list[YamlMapping]:
    """The packages that the package in a folder asks for."""
    for name in _REQUIREMENT_FILES:
        if (root / folder / name).is_file():
            document = read_yaml(root, os.path.join(folder, name))
            if entries := document.entries("packages", required=None):
                return list(context.evaluate(entries, document.place))
    return []


def package_folders(root: Path, project: DbtPackage, context: BaseContext) -> list[str]:
    """Those of the installed packages, and of local ones, which need no installing."""
    installed = sorted((root / install_folder(project.settings)).glob(f"*/{PROJECT_FILE}"))
    folders = {file.parent.resolve(): os.path.relpath(file.parent, root) for file in installed}
    wanted = requirements(root, "", context)
    for entry in wanted:
        if "local" in entry and (root / str(entry["local"]) / PROJECT_FILE).is_file():
            folder = os.path.normpath(str(entry["local"]))
            folders.setdefault((root / folder).resolve(), folder)
    if len(folders) < len(wanted):
        message = "Not all of these packages are installed. Run `headrace deps`."
        raise ProjectError(message, place=wanted[0].place)
    return list(folders.values())


def is_native_code(suffix: str, text: str) -> bool:
    return bool(_NATIVE[suffix].match(text))


def _is_native(root: Path, file: ProjectFile) -> bool:
    try:
        return file.suffix in _NATIVE and is_native_code(file.suffix, read_text(root, file.path))
    except ProjectError:  # The parser reports it.
        return False


def _walk(root: Path, folder: str, searched: list[str]) -> Iterator[ProjectFile]:
    top = os.path.join(root, folder)
    for parent, children, names in os.walk(top):
        children.sort()
        inner = PurePosixPath(os.path.relpath(parent, top)).parts
        prefix = PurePosixPath(folder, *inner).as_posix()
        searched.append(prefix)
        for name in sorted(names):
            if not name.startswith((".", "#", "~")):
                stem, suffix = os.path.splitext(name)
                yield ProjectFile(f"{prefix}/{name}", inner, stem, suffix.lower())


def _ignore_test(root: Path, folder: str) -> Callable[[str], bool]:
    path = os.path.join(folder, _IGNORE_FILE)
    if not (root / path).is_file():
        return lambda file: False
    from pathspec import GitIgnoreSpec

    patterns = GitIgnoreSpec.from_lines(read_text(root, path).splitlines())
    return lambda file: patterns.match_file(file.removeprefix(f"{folder}/"))
