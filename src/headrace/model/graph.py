"""A compiled project."""

from msgspec import Struct

from headrace.core.errors import Problem
from headrace.core.names import TableName
from headrace.model.actions import Action
from headrace.model.checks import Check
from headrace.model.nodes import Node
from headrace.model.schema import Columns


class Graph(Struct, frozen=True):
    #: By the name that readers know each by, in an order in which they can run.
    nodes: dict[TableName, Node]
    checks: tuple[Check, ...]
    #: The columns of each node and lake table, as far as they are known. "" is an unknown type.
    schemas: dict[TableName, Columns] = {}
    #: What each query that was bound gives, before its contract.
    bound: dict[TableName, Columns] = {}
    #: By node or check id, the tables and files that are not there. They stop only a run.
    lacking: dict[str, list[Problem]] = {}
    problems: tuple[Problem, ...] = ()
    #: By key, in an order in which they can run.
    actions: dict[TableName, Action] = {}

    @property
    def loaders(self) -> dict[TableName, Action]:
        """By the table that each writes."""
        return {action.load.table: action for action in self.actions.values() if action.load}

    @property
    def readers(self) -> list[Node | Check]:
        return [*self.nodes.values(), *self.checks]
