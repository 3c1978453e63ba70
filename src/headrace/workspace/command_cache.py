"""A command's last result, which is reused until something that the command read changes."""

import os
from collections.abc import Collection
from typing import Generic, TypeVar

from msgspec import Struct

from headrace.cache.dependencies import Dependencies, ReadTracker
from headrace.cache.project_cache import ProjectCache
from headrace.cache.stamps import Stamp, is_settled
from headrace.core.errors import Problem
from headrace.core.secrets.digests import keyed_digest
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.request import RunRequest
from headrace.project.settings.config import Config
from headrace.workers import SECRET_PREFIX

T = TypeVar("T")


class _CachedResult(Struct, Generic[T]):
    #: A digest of the request.
    key: str
    #: The commit that the command read. Empty for none.
    commit: str
    dependencies: Dependencies
    included: list[str]
    result: T


class CommandCache(Generic[T]):
    """Holds one result for each project and `name`. `more` is whatever else it depends on."""

    def __init__(
        self,
        name: str,
        shape: type[T],
        config: Config,
        tracker: ReadTracker,
        request: RunRequest,
        *more: object,
    ) -> None:
        secrets = sorted(name for name in os.environ if name.startswith(SECRET_PREFIX))
        asked = (request, secrets, config.namespace, os.getcwd(), *more)
        is_private = request.parameters or request.variables or config.variables.from_environment
        self._key = (keyed_digest if is_private else digest)(repr(asked))
        self._name, self._config, self._tracker = name, config, tracker
        self._cache = ProjectCache(config.root)
        self._entry: _CachedResult[T] | None = None
        self._shape: type[_CachedResult[T]] = _CachedResult[shape]  # type: ignore[valid-type]

    def recall(self, commit: str) -> tuple[T, dict[str, Stamp | None]] | None:
        """The result, and the files that have changed since. None if anything else has changed."""
        self._entry = entry = self._cache.load(self._name, self._shape)
        if not entry or (entry.key, entry.commit) != (self._key, commit):
            return None
        changed = entry.dependencies.changed_paths(self._config.root)
        if changed is None or not self._still_includes(entry.included):
            return None
        return entry.result, changed

    def _still_includes(self, files: list[str]) -> bool:
        if not self._config.include_paths:
            return True
        from headrace.project.includes import included_files

        problems: list[Problem] = []
        return included_files(self._config, problems) == files and not problems

    def confirm(self, changed: dict[str, Stamp | None]) -> None:
        """Record that the result just recalled also holds for these files as they are now."""
        began = self._tracker.began
        if self._entry and all(each and is_settled(each, began) for each in changed.values()):
            self._entry.dependencies.paths |= changed
            self._cache.save(self._name, self._entry)

    def inherit(self, besides: Collection[str]) -> None:
        """Make the next result depend on all that the recalled one did, besides these files."""
        assert self._entry
        self._tracker.inherit(self._entry.dependencies, besides)

    def keep(self, commit: str, result: T) -> bool:
        """False if the result cannot be reused."""
        config = self._config
        self._tracker.unset_variables |= config.variables.sought
        if evidence := self._tracker.evidence(config.root, config.variables.from_environment):
            entry = _CachedResult(self._key, commit, evidence, self._tracker.included, result)
            self._cache.save(self._name, entry)
        return bool(evidence)
