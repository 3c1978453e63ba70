"""Where a format keeps each kind of file."""

from msgspec import Struct

SQL, PYTHON, YAML = (".sql", ".SQL"), (".py",), (".yml", ".yaml")
ACTION_FOLDERS = ("python", "tasks", "assets", "checks", "loaders")
#: The files that count in each folder, or in a folder's own `_macros` and `_audits`.
SUFFIXES = {
    "macros": SQL + PYTHON,
    "audits": SQL,
    **dict.fromkeys(("constants", "enums", "schemas"), SQL),
    "sources": YAML,
    "seeds": (".csv", ".CSV", *YAML),
    "functions": SQL + PYTHON,
    "models": SQL + PYTHON,
    "tests": SQL,
    "hooks": SQL + PYTHON,
    "providers": PYTHON,
    **dict.fromkeys(ACTION_FOLDERS, PYTHON),
}
#: Folders that SQLBuild reads and Headrace does not. Code in them is an error.
_UNSUPPORTED = ("adapters",)


class FolderLayout(Struct, frozen=True):
    #: The folders to search.
    folders: tuple[str, ...] = (*SUFFIXES, *_UNSUPPORTED, "sinks")
    #: Whether SQL and Python files beside the project file are models.
    models_in_root: bool = True
    #: Further names of nested folders that hold declarations, as `_macros` does.
    scope_markers: tuple[str, ...] = ()
    #: Whether to warn that SQL under `snapshots/` is not run.
    warns_of_snapshots: bool = False
