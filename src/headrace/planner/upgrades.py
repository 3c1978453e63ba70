"""Which models run again only because Headrace, DuckDB or a package was upgraded.

An upgrade builds every table again, in new files. To a model that adds what it reads, those would
look like new rows.
"""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.fingerprint import Fingerprint
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.planner.fingerprints import FingerprintSpec, Identities
from headrace.planner.history import HistoryPlan, differing_parts

_INSTALLED = frozenset({part.ENGINE, part.PACKAGES})


class _Planned(Protocol):
    """What is needed here of a plan's `Step`."""

    @property
    def node(self) -> Node: ...
    @property
    def spec(self) -> FingerprintSpec: ...
    @property
    def history(self) -> HistoryPlan: ...


class Upgrades:
    def __init__(
        self,
        steps: Mapping[TableName, _Planned],
        identities: Identities,
        current: Callable[[TableName], TableVersion | None],
        previous: Callable[[Node, TableVersion | None], Fingerprint | None],
    ) -> None:
        self._steps, self._identities = steps, identities
        self._current, self._previous = current, previous
        #: Each table's identity under an earlier engine. None if more than software has changed.
        self._former: dict[str, dict[TableName, str | None]] = {}

    def is_only_upgraded(self, step: _Planned) -> bool:
        """Whether nothing else has changed since it last ran, in it or in anything upstream."""
        before = self._previous(step.node, self._current(step.node.table))
        if not before or not (engine := before.parts.get(part.ENGINE)):
            return False
        if engine not in self._former:
            self._former[engine] = dict(self._identities)
            for table, each in self._steps.items():  # In running order.
                self._former[engine][table] = self._former_identity(each, engine)
        return bool(self._former[engine][step.node.table])

    def _former_identity(self, step: _Planned, engine: str) -> str | None:
        node, now = step.node, step.spec.fingerprint(self._former[engine])
        if node.kind == "source":
            return replace(now, parts=now.parts | {part.ENGINE: engine}).key
        before = self._previous(node, current := self._current(node.table))
        if (
            not before
            or not now.key
            or step.history.restarts
            or node.writing is Materialization.APPEND
        ):
            return None
        if not before.key or differing_parts(now, before) - _INSTALLED:
            return None
        return current.content if current and node.writing.holds_rows else before.key
