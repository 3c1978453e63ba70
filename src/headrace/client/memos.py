"""Answers that hold for as long as nothing that they were made from changes."""

import os
from collections.abc import Mapping
from typing import Generic, TypeVar

from msgspec import Struct

from headrace.cache.dependencies import Evidence
from headrace.cache.project_cache import Shelf
from headrace.cache.stamps import Stamp, is_settled
from headrace.core.secrets.digests import keyed_digest
from headrace.model.fingerprint import digest
from headrace.project.settings.config import Choices, Config
from headrace.workers import SECRET_PREFIX

T = TypeVar("T")


class _Entry(Struct, Generic[T]):
    question: str
    #: The commit that it was made on. Empty for none.
    commit: str
    evidence: Evidence
    answer: T


class Memo(Generic[T]):
    """The last answer to one kind of question about a project."""

    def __init__(
        self,
        name: str,
        shape: type[T],
        config: Config,
        choices: Choices,
        parameters: Mapping[str, object] | None,
        *more: object,
    ) -> None:
        secrets = sorted(name for name in os.environ if name.startswith(SECRET_PREFIX))
        asked = (choices, parameters or {}, secrets, config.namespace, os.getcwd(), *more)
        is_private = parameters or choices.variables or config.variables.from_environment
        self._question = (keyed_digest if is_private else digest)(repr(asked))
        self._name, self._config = name, config
        self._shelf = Shelf(config.root)
        self._entry: _Entry[T] | None = None
        self._shape: type[_Entry[T]] = _Entry[shape]  # type: ignore[valid-type]

    def recall(self, commit: str) -> tuple[T, dict[str, Stamp | None]] | None:
        """The answer, and the paths that have changed since. None if more than paths has."""
        self._entry = entry = self._shelf.load(self._name, self._shape)
        if not entry or (entry.question, entry.commit) != (self._question, commit):
            return None
        changed = entry.evidence.changed_paths(self._config.root)
        return None if changed is None else (entry.answer, changed)

    def confirm(self, changed: dict[str, Stamp | None]) -> None:
        """Note that the answer which was recalled holds for these paths as they are now."""
        began = self._config.witness.began
        if self._entry and all(each and is_settled(each, began) for each in changed.values()):
            self._entry.evidence.paths |= changed
            self._shelf.save(self._name, self._entry)

    def keep(self, commit: str, answer: T) -> None:
        config = self._config
        if evidence := config.witness.evidence(config.root, config.variables.from_environment):
            self._shelf.save(self._name, _Entry(self._question, commit, evidence, answer))
