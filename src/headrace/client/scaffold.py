"""`Client.init`: copying the starter project into a folder."""

import re
from pathlib import Path

from headrace.client.base import ClientBase
from headrace.core.errors import ProjectError, listed
from headrace.project.root import find_root
from headrace.workspace.workspace import file_errors

_STARTER = Path(__file__).with_name("starter")


def init(self: ClientBase) -> list[Path]:
    """Write a small working project with its data, and return its files' paths in it."""
    return _write_starter(self.project_dir)


@file_errors(ProjectError)
def _write_starter(root: Path) -> list[Path]:
    if find_root(root) == root:
        raise ProjectError(f"{root} is already a project. Name another folder.")
    files = {
        root / source.relative_to(_STARTER): source.read_text(encoding="utf-8")
        for source in sorted(_STARTER.rglob("*"))
        if source.is_file() and source.suffix != ".pyc"
    }
    if taken := [path for path in files if path.exists()]:
        raise ProjectError(f"init would write over {listed(taken)}. Name another folder.")
    name = re.sub(r"\W+", "_", root.name).strip("_") or "project"
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace('"starter"', f'"{name}"'), encoding="utf-8")
    except OSError as error:
        raise ProjectError(f"Cannot write {error.filename}: {error.strerror}.") from error
    return [path.relative_to(root) for path in files]
