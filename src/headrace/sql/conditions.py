"""What the conditions of a join or a WHERE say about the fields of a probe."""

from collections.abc import Sequence
from dataclasses import replace

from headrace.core.names import fold
from headrace.engine.types import INTEGERS
from headrace.sql import trees
from headrace.sql.reasons import WholeReason
from headrace.sql.scopes import NameScope, ProbeField, coalesced, compares_exactly
from headrace.sql.trees import Tree, refusal

#: DuckDB compares any two of these exactly.
_WHOLE_NUMBERS = INTEGERS.keys() - {"UHUGEINT"}


def merge_using(join: Tree, sides: dict[str, list[ProbeField]]) -> list[ProbeField]:
    """The fields that USING or NATURAL makes. Those that they replace are marked in `sides`."""
    names = {fold(name) for name in join.get("using_columns", ())}
    if join["ref_type"] == "NATURAL":
        names = {f.name for f in sides["left"]} & {f.name for f in sides["right"]}
    merged = []
    for name in sorted(names):
        pair = [f for fields in sides.values() for f in fields if f.name == name and not f.merged]
        is_same = len(pair) == 2 and _are_interchangeable(*pair)
        if len(pair) != 2 or (join["join_type"] in ("RIGHT", "FULL") and not is_same):
            raise refusal(WholeReason.JOIN, join)
        left, right = pair  # In the other kinds of join, the value is the left one.
        has_origin = _match_exactly(left, right) and join["ref_type"] != "ASOF"
        origin = (left.origin or _origin_as(right, left)) if has_origin else None
        merged.append(ProbeField("", name, left.type, left.known and right.known, origin))
    for side, fields in sides.items():
        sides[side] = [replace(f, merged=True) if f.name in names else f for f in fields]
    return merged


def known_conditions(
    condition: Tree | None, scope: NameScope, may_all_go: bool = False
) -> list[Tree]:
    """The conjuncts that a probe can test. Without any equality, a join would be too large."""
    parts = trees.conjuncts(condition)
    known = [each for each in parts if scope.is_known(each)]
    lost = [each for each in parts if _equal_fields(each, scope) and not scope.is_known(each)]
    if lost and not may_all_go and not any(_equal_fields(each, scope) for each in known):
        raise refusal(WholeReason.JOIN, lost)
    return known


def _equal_fields(condition: Tree, scope: NameScope) -> tuple[ProbeField, ProbeField] | None:
    """The columns of two tables that a condition equates."""
    if condition["type"] != "COMPARE_EQUAL":
        return None
    a, b = scope.field(condition["left"]), scope.field(condition["right"])
    return (a, b) if a and b and a.table != b.table else None


def _equal_pairs(
    scope: NameScope, conditions: Sequence[Tree]
) -> list[tuple[ProbeField, ProbeField]]:
    pairs = (_equal_fields(each, scope) for each in conditions)
    return [pair for pair in pairs if pair and _match_exactly(*pair)]


def _are_interchangeable(a: ProbeField, b: ProbeField) -> bool:
    return a.type == b.type and compares_exactly(a.type)


def _match_exactly(a: ProbeField, b: ProbeField) -> bool:
    """Whether a value of either equals at most one of the other."""
    return _are_interchangeable(a, b) or {a.type, b.type} <= _WHOLE_NUMBERS


def _origin_as(field: ProbeField, other: ProbeField) -> Tree | None:
    """A field's origin in the type of one that it equals. A value that does not fit equals none."""
    if field.origin and field.type != other.type:
        return trees.try_cast(field.origin, other.type)
    return field.origin


def equated(
    fields: Sequence[ProbeField], scope: NameScope, conditions: Sequence[Tree]
) -> list[ProbeField]:
    """The fields, each with the origin of one that it equals."""
    pairs = _equal_pairs(scope, conditions)
    origins = {a: _origin_as(b, a) for pair in pairs for a, b in (pair, pair[::-1]) if b.origin}
    return [replace(each, origin=each.origin or origins.get(each)) for each in fields]


def coalesced_keys(
    scope: NameScope, conditions: Sequence[Tree], side: Sequence[ProbeField]
) -> list[ProbeField]:
    """In a full join, the key is the same in a matched row and in the padded rows it replaces."""
    return [
        ProbeField("", coalesced(a, b), a.type, origin=a.origin or b.origin)
        for a, b in _equal_pairs(scope, conditions)
        if (a in side) != (b in side) and _are_interchangeable(a, b)
    ]
