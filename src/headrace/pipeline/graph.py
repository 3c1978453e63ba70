"""A compiled project."""

from msgspec import Struct

from headrace.core.errors import Problem
from headrace.core.names import TableName
from headrace.pipeline.actions import Action
from headrace.pipeline.checks import Check
from headrace.pipeline.hooks import ModelStatements
from headrace.pipeline.nodes import Node
from headrace.pipeline.schema import Columns


class Graph(Struct, frozen=True):
    """The compiler's output: every node, check and action, with what is known of their columns."""

    #: By table name, in topological order.
    nodes: dict[TableName, Node]
    checks: tuple[Check, ...]
    #: The columns of each node and lake table, as far as they are known. "" is an unknown type.
    schemas: dict[TableName, Columns] = {}
    #: The columns of each query as DuckDB bound it, before its contract is applied.
    bound: dict[TableName, Columns] = {}
    #: By node or check id, its missing input tables and files. They fail a run, but not a compile.
    lacking: dict[str, list[Problem]] = {}
    problems: tuple[Problem, ...] = ()
    #: By key, in topological order.
    actions: dict[TableName, Action] = {}
    #: By the id of each model that has hooks, or a materialization that writes.
    statements: dict[str, ModelStatements] = {}

    @property
    def loaders(self) -> dict[TableName, Action]:
        """By the table that each writes."""
        return {action.load.table: action for action in self.actions.values() if action.load}

    @property
    def readers(self) -> list[Node | Check]:
        return [*self.nodes.values(), *self.checks]
