"""What a command's selectors come to, whichever project format read them."""

from collections.abc import Callable

from msgspec import Struct

from headrace.core.errors import Problem
from headrace.core.names import TableName
from headrace.pipeline.checks import Check
from headrace.pipeline.graph import Graph
from headrace.pipeline.request import RunRequest


class Selection(Struct, frozen=True):
    #: The tables of the selected nodes, and the keys of the selected actions.
    tables: set[TableName] = set()
    #: What `--exclude` names, which then does not even run for the sake of another action.
    excluded: set[TableName] = set()
    #: By id, the checks that the selectors take or leave. The others go with their tables.
    checks: dict[str, bool] = {}
    warnings: tuple[Problem, ...] = ()

    def covers(self, graph: Graph) -> bool:
        """Whether it leaves out no node, action or check."""
        return self.tables >= {*graph.nodes, *graph.actions} and all(self.checks.values())

    def has(self, check: Check, by_default: bool) -> bool:
        return self.checks.get(check.id, by_default)


Select = Callable[[Graph, RunRequest], Selection]
