"""Telling apart the unnamed projects of one lake whose folders have the same name.

The lake notes where each was last seen. The first owns its tables by the folder's name, and each
later one by that name and a number.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.format.records import Home, Repository
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.fingerprint import digest
from headrace.project.root import find_root
from headrace.project.settings.config import Config
from headrace.workspace.git import output


def identified(config: Config, lake: Lake | None) -> Config:
    """The config with the identity that the project has in this lake."""
    if config.is_named or not lake:
        return config
    homes = _homes(config, lake)
    own = _own_home(config, lake, homes)
    numbered = f"{config.identity} #{len(homes) + 1}" if homes else config.identity
    return replace(config, identity=own.identity if own else numbered)


def strays(config: Config, lake: Lake | None) -> set[str]:
    """The ids of table versions that bear the first project's name, but may be this one's."""
    homes = _homes(config, lake) if lake and not config.is_named else []
    return set(homes[0].strays) if homes and homes[0].identity != config.identity else set()


def doubtful_orphans(
    config: Config, lake: Lake, base: Snapshot, orphans: Iterable[TableName], own: set[TableName]
) -> set[TableName]:
    """The orphans that may belong to another unnamed project in a folder of this name.

    Those were written before locations were recorded, and never in one commit with an `own` table.
    """
    if config.is_named:
        return set()
    homes = _homes(config, lake)
    entries = filter(None, map(base.entry, orphans))
    doubtful = {entry.name for entry in entries if not homes or entry.version in homes[0].strays}
    commit = base
    while doubtful and (parent := commit.parent()):
        written = {table for table, (new, _) in commit.differences(parent).items() if new}
        if not written.isdisjoint(own):
            doubtful -= written
        commit = parent
    return doubtful


def record_location(
    config: Config, lake: Lake, base: Snapshot, orphans: Iterable[TableName]
) -> None:
    """Tell the lake where an unnamed project now is."""
    if config.is_named:
        return
    homes = {home.identity: home for home in _homes(config, lake)}
    old, (path, host) = homes.get(config.identity), _location(config, lake)
    if not old or (old.path, old.host) != (path, host):
        repository = _repository(config.root) or (old.repository if old else None)
        unbuilt = old.strays if old else tuple(e.version for e in map(base.entry, orphans) if e)
        homes[config.identity] = Home(config.identity, path, host, repository, unbuilt)
        lake.store.record("homes", config.root.name, list(homes.values()))
        lake.store.flush()


def _homes(config: Config, lake: Lake) -> list[Home]:
    return lake.store.recall("homes", config.root.name, list[Home]) or []


def _location(config: Config, lake: Lake) -> tuple[str, str]:
    if isinstance(lake.address, Path):
        return lake.project_reference(config.root), ""
    return str(config.root), os.uname().nodename


def _own_home(config: Config, lake: Lake, homes: list[Home]) -> Home | None:
    """The project recorded at this path, else one that this is a clone of, else one that moved."""
    path, host = _location(config, lake)
    here = next((home for home in homes if (home.path, home.host) == (path, host)), None)
    if here or not homes:
        return here
    own, moved = _repository(config.root), []
    for home in homes:
        folder = Path(os.path.normpath((lake.anchor or Path()) / home.path))
        remains = home.host == host and _has_project(folder)
        theirs = (remains and _repository(folder)) or home.repository
        if own and theirs:
            if set(own.marks).isdisjoint(theirs.marks):
                continue
            if own.prefix == theirs.prefix:
                return home
            remains = _has_project(config.root / os.path.relpath(theirs.prefix, own.prefix))
        elif home.host != host and home.path != path:
            continue  # Whether it is still there cannot be seen from this host.
        if not remains:
            moved.append(home)
    return moved[0] if moved else None


def _has_project(folder: Path) -> bool:
    folder = Path(os.path.normpath(folder))
    return find_root(folder) == folder


def _repository(root: Path) -> Repository | None:
    """None outside git, before its first commit, and where git is not installed."""

    def git(*arguments: str) -> list[str]:
        return output(root, *arguments).splitlines()

    if not (firsts := git("rev-list", "--max-parents=0", "HEAD")):
        return None
    # Only the last two parts: ssh and https spell the rest differently, and it may hold a token.
    origins = [
        digest(url.removesuffix(".git").replace(":", "/").split("/")[-2:])
        for url in git("config", "remote.origin.url")
    ]
    return Repository((*firsts, *origins), "".join(["./", *git("rev-parse", "--show-prefix")]))
