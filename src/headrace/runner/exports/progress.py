"""Whether the declared exports have caught up, as far as is known without asking a destination.

This lets a build with nothing to do take its shortcut. It lies in the user's cache: without it,
the build reads the destinations' receipts, which are what counts.
"""

from pathlib import Path

from headrace.cache.project_cache import ProjectCache
from headrace.cache.stamps import stamp, stamps_of
from headrace.core.errors import HeadraceError
from headrace.lake.versioning.ref_names import MAIN
from headrace.pipeline.exports import DeclaredExport
from headrace.pipeline.fingerprint import digest
from headrace.project.settings.config import Config
from headrace.project.settings.exports import destination_of

_ENTRY = "exports"


def due_exports(config: Config, branch: str) -> tuple[DeclaredExport, ...]:
    """A build into another namespace, by `--namespace`, is a trial that dashboards must not see."""
    return config.exports if branch == MAIN and not config.is_moved else ()


def are_caught_up(config: Config, branch: str, commit: str) -> bool:
    if not due_exports(config, branch):
        return True
    try:
        return ProjectCache(config.root).load(_ENTRY, str) == _state(config, commit)
    except HeadraceError:
        return False


def note_progress(config: Config, commit: str | None) -> None:
    """Note the commit that all exports have reached. None says that it is not known."""
    if config.exports:
        ProjectCache(config.root).save(_ENTRY, _state(config, commit) if commit else "")


def _state(config: Config, commit: str) -> str:
    """It includes the stamps of local destinations, so that one which is deleted comes back."""
    parts: list[object] = [commit, config.exports, config.namespace, config.variables.values]
    for export in config.exports:
        address = destination_of(export, config).address
        parts.append(str(address))
        if isinstance(address, Path) and address.is_dir():
            parts.append(stamps_of(str(address), "*/*"))
        elif isinstance(address, Path):
            log = stamp(f"{address}-wal")  # SQLite's. A reader makes an empty one.
            parts += [stamp(str(address)), log if log and log[0] else None]
    return digest(ascii(parts))
