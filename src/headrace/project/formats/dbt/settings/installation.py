"""Installing the packages that a project lists, and those that they list in turn."""

import os
import shutil
import subprocess
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct

from headrace.core.errors import ProjectError
from headrace.project.formats.dbt.file_names import PROJECT_FILE
from headrace.project.formats.dbt.jinja.context import BaseContext
from headrace.project.formats.dbt.jinja.templates import TemplateCache
from headrace.project.formats.dbt.settings.documents import YamlMapping, read_yaml
from headrace.project.formats.dbt.settings.packages import (
    install_folder,
    requirements,
)


class InstalledPackage(Struct, frozen=True):
    name: str
    #: The commit, for a package from git.
    revision: str | None


def install_packages(root: Path, variables: dict[str, Any] | None = None) -> list[InstalledPackage]:
    """Install local and git packages. If one cannot be had, none is changed.

    Where two packages ask for the same one, the request nearest to the root wins. A package from
    dbt's hub must be there already.
    """
    context = BaseContext(TemplateCache(), variables or {}, allows_secrets=True)
    settings = read_yaml(root, PROJECT_FILE)
    target = root / context.evaluate(install_folder(settings), settings.place)
    if not (pending := deque((root, entry) for entry in requirements(root, "", context))):
        return []
    target.mkdir(parents=True, exist_ok=True)
    locked = _locked_revisions(root)
    found: dict[str, tuple[Path, str | None]] = {}
    from_hub = []
    with TemporaryDirectory(dir=target, prefix=".") as scratch:
        while pending:
            parent, entry = pending.popleft()
            if "local" in entry:
                folder, revision = (parent / str(entry["local"])).resolve(), None
            elif "git" in entry:
                clone = Path(scratch, str(len(os.listdir(scratch))))
                revision = _clone(entry, parent, clone, locked.get(entry["git"]))
                folder = clone / str(entry.get("subdirectory", ""))
            else:
                from_hub.append(entry)
                continue
            if (name := _package_name(folder, entry)) not in found:
                found[name] = folder, revision
                pending += ((folder, each) for each in requirements(folder, "", context))
        for entry in from_hub:
            name = str(entry.get("package", "")).rpartition("/")[2].replace("-", "_")
            if name not in found and not (target / name / PROJECT_FILE).is_file():
                raise ProjectError(
                    "Headrace installs packages from `git:` and `local:`. Give this one's "
                    "repository as `git:` with a `revision:`, or install it with `dbt deps`.",
                    place=entry.place,
                )
        for name, (folder, revision) in found.items():
            _put(folder, target / name, Path(scratch, f"old-{name}"), is_clone=bool(revision))
    return [InstalledPackage(name, revision) for name, (_, revision) in found.items()]


def _put(folder: Path, destination: Path, discarded: Path, is_clone: bool) -> None:
    if destination.resolve() == folder:
        return
    if os.path.lexists(destination):
        destination.rename(discarded)
    if is_clone:
        shutil.copytree(folder, destination, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    else:
        destination.symlink_to(folder, target_is_directory=True)


def _package_name(folder: Path, entry: YamlMapping) -> str:
    if not (folder / PROJECT_FILE).is_file():
        raise ProjectError(
            f"This package has no {PROJECT_FILE}. Check its path.", place=entry.place
        )
    name = str(read_yaml(folder, PROJECT_FILE).get("name", ""))
    if not name.isidentifier():
        message = f'This package is named "{name}". Use only letters, digits and underscores.'
        raise ProjectError(message, place=entry.place)
    return name


def _locked_revisions(root: Path) -> dict[str, str]:
    if not (root / "package-lock.yml").is_file():
        return {}
    entries = read_yaml(root, "package-lock.yml").entries("packages", required=None)
    return {
        each["git"]: str(each["revision"]) for each in entries if {"git", "revision"} <= {*each}
    }


def _clone(entry: YamlMapping, parent: Path, clone: Path, locked: str | None) -> str:
    """Check out the revision. A branch stays at the commit that package-lock.yml has for it."""

    def git(*arguments: str, folder: Path = clone) -> str:
        try:
            done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
        except FileNotFoundError:
            raise ProjectError("Install git to get this package.", place=entry.place) from None
        if done.returncode:
            message = f"Cannot get this package: {done.stderr.strip()}"
            raise ProjectError(message, place=entry.place)
        return done.stdout.strip()

    git("clone", "--quiet", "--no-checkout", "--", str(entry["git"]), str(clone), folder=parent)
    revision = str(entry.get("revision", "HEAD"))
    if f"refs/remotes/origin/{revision}" in git("for-each-ref", "--format=%(refname)").split():
        revision = f"origin/{revision}"
        if locked and locked in git("rev-list", revision).split():
            revision = locked
    commit = git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    git("checkout", "--quiet", "--detach", commit)
    return commit
