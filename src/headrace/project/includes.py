"""`include_paths`: SQL files outside the usual folders, under five rules."""

import os
import subprocess
import tempfile
from pathlib import Path, PurePosixPath, PureWindowsPath

from headrace.core.errors import Place, Problem, ProjectError
from headrace.project.settings.config import Config


def included_files(config: Config, problems: list[Problem]) -> list[str]:
    root = config.root
    found: dict[str, Place] = {}
    for pattern, place in config.include_paths:
        if fault := _pattern_fault(pattern):
            problems.append(Problem(f'include_paths: "{pattern}" {fault}', place))
            continue
        for path in sorted(root.glob(pattern)):
            if not path.is_dir() and not path.name.startswith("."):
                found[path.relative_to(root).as_posix()] = place
    outside = {file for file in found if not (root / file).resolve().is_relative_to(root)}
    ignored = _git_ignored(root, list(found))
    problems += [
        Problem(f"include_paths: {file} is a symlink to outside the project. Copy it in.", place)
        for file, place in found.items()
        if file in outside and file not in ignored
    ]
    return [file for file in found if file not in ignored and file not in outside]


def _pattern_fault(pattern: str) -> str | None:
    if PurePosixPath(pattern).is_absolute() or PureWindowsPath(pattern).drive or pattern[:1] == "~":
        return "is an absolute path. Write it relative to the project's root."
    if ".." in PureWindowsPath(pattern).parts:
        return 'leaves the project\'s root through "..". Move the files into the project.'
    if not pattern.endswith(".sql"):
        return 'must end in .sql, as in "views/*.sql".'
    if any("**" in part and part != "**" for part in pattern.split("/")):
        return 'may have ** only as a whole folder, as in "views/**/*.sql".'
    return None


def _git_ignored(root: Path, files: list[str]) -> set[str]:
    """Ask git. Outside a repository, an empty one lets it read the project's .gitignore files."""
    if not files:
        return set()
    # git refuses a path that lies beyond a symlink, so it is asked about the link.
    asked = {file: _up_to_link(root, file) for file in files}

    def ask(*options: str) -> subprocess.CompletedProcess[bytes]:
        paths = b"\0".join(os.fsencode(f"./{path}") for path in asked.values())
        command = ["git", *options, "check-ignore", "--stdin", "-z"]
        return subprocess.run(command, cwd=root, input=paths, capture_output=True, check=False)

    try:
        answer = ask()
        if answer.returncode > 1:
            with tempfile.TemporaryDirectory() as empty:
                subprocess.run(["git", "init", "--quiet", "--bare", empty], check=True)
                answer = ask(f"--git-dir={empty}", "--work-tree=.")
    except FileNotFoundError:
        if not (root / ".gitignore").exists():
            return set()
        raise ProjectError("include_paths needs git to apply .gitignore. Install git.") from None
    ignored = {path.removeprefix("./") for path in os.fsdecode(answer.stdout).split("\0")}
    return {file for file, path in asked.items() if path in ignored}


def _up_to_link(root: Path, file: str) -> str:
    folders = reversed(PurePosixPath(file).parents[:-1])
    return next((str(folder) for folder in folders if (root / folder).is_symlink()), file)
