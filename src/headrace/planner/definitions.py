"""Telling whether a failure came of the code that a project still has."""

from collections.abc import Iterable, Iterator

from headrace.pipeline.fingerprint import digest
from headrace.pipeline.request import Bounds
from headrace.planner.fingerprints import Fingerprinter, FingerprintSpec
from headrace.planner.plan import Plan


class Definitions:
    """For each node and check of a plan, a digest of its code, options, parameters and files."""

    def __init__(self, plan: Plan) -> None:
        self._ids = {table: step.node.id for table, step in plan.steps.items()}
        self._specs = {step.node.id: step.spec for step in plan.steps.values()}
        self._specs |= {step.check.id: step.spec for step in plan.checks}
        if plan.edited:  # It lacks most of what is upstream.
            nodes, fingerprinter = plan.graph.nodes, Fingerprinter(plan.project, None, Bounds())
            self._ids |= {table: node.id for table, node in nodes.items()}
            self._specs |= {node.id: fingerprinter.of_node(node) for node in nodes.values()}

    def under(self, keys: Iterable[str]) -> dict[str, str]:
        """By id, those of these nodes and checks, and of all that is upstream of them."""
        return {key: digest(spec.own.parts) for key, spec in self._upstream(keys)}

    def are_as(self, recorded: dict[str, str], key: str) -> bool:
        """Whether nothing that an earlier run recorded for this node or check has changed since."""
        return all(recorded.get(each, now) == now for each, now in self.under([key]).items())

    def _upstream(self, keys: Iterable[str]) -> Iterator[tuple[str, FingerprintSpec]]:
        pending, seen = list(keys), set[str]()
        while pending:
            if (key := pending.pop()) not in seen and (spec := self._specs.get(key)):
                seen.add(key)
                pending += (self._ids[table] for table in spec.reads if table in self._ids)
                yield key, spec
