"""What `plan` and a build on a cluster both need to know about splitting a model."""

import math

from headrace.increments.shards import strategy
from headrace.increments.shards.strategy import Capacity
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.updates import cursor_of
from headrace.sql.reasons import WholeReason

#: Python takes so many times as long over a byte as SQL does, at the least.
_SLOWER = 128


def computes_rows(node: Node) -> bool:
    return node.kind == "model" and not node.inline


def least_size(node: Node | None = None) -> int:
    """With inputs of fewer bytes, a model or an audit would not get two tasks."""
    return 2 * strategy.LEAST_BYTES // (_SLOWER if node and node.row_wise else 1)


def has_batches(node: Node) -> bool:
    cursor = cursor_of(node.update)
    return bool(cursor and cursor.batch_size)


def obstacle_in(node: Node) -> WholeReason | None:
    """Why a model of this kind is not split into shards, whatever its code does."""
    if node.update:
        return WholeReason.HISTORY
    return None if node.row_wise or isinstance(node.code, SqlCode) else WholeReason.PYTHON


def python_tasks(size: int, capacity: Capacity) -> int:
    """How many tasks call a row-wise function on an input of so many bytes."""
    worth = min(capacity.workers, math.ceil(size * _SLOWER / max(strategy.LEAST_BYTES, 1)))
    return max(worth, capacity.buckets_for(size))
