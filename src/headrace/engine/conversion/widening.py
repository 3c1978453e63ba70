"""The type of a column that gets values of two types. Structs' fields are matched by name."""

from collections.abc import Callable
from functools import partial

from headrace.core.names import fold
from headrace.engine.conversion.casts import always_fits, is_castable
from headrace.engine.types import FLOATS, INSTANTS, INTEGERS, NULL, TIMESTAMPS, Type, nested, parse

_MOST_DIGITS = 38


def common(one: str, other: str) -> str | None:
    """The narrowest type for the values of both. None if they are of different families."""
    return _united(parse(one), parse(other), _common)


def widened(old: str, new: str, for_fractions: bool = False) -> str | None:
    """The type that a stored column must have to take values of type `new`. None if it cannot.

    It widens only as far as Iceberg allows without rewriting files. With `for_fractions`, it also
    widens as far as is needed to keep the new values' fractions.
    """
    return _united(parse(old), parse(new), partial(_widened, for_fractions=for_fractions))


def keeps_files(old: Type, new: Type) -> bool:
    """Whether a column can change from `old` to `new` in Iceberg without rewriting files."""
    if old.children or new.children:
        later = dict(new.children)
        return old.kind == new.kind and all(
            name in later and keeps_files(child, later[name]) for name, child in old.children
        )
    if old.kind in INTEGERS and new.kind in INTEGERS and always_fits(new.sql, "BIGINT"):
        return always_fits(old.sql, new.sql)
    if old.kind == new.kind == "DECIMAL":
        return old.scale == new.scale and old.precision <= new.precision
    return old.sql == new.sql or (old.sql, new.sql) == FLOATS


def _united(a: Type, b: Type, leaf: Callable[[Type, Type], str | None]) -> str | None:
    """Combine two types field by field, with `leaf` for the types that are not nested."""
    if a.sql == b.sql or NULL in (a.sql, b.sql):
        return b.sql if a.sql == NULL else a.sql
    if not a.children and not b.children:
        return leaf(a, b)
    if a.kind != b.kind or (a.kind == "TUPLE" and len(a.children) != len(b.children)):
        return None
    later = {fold(name): (name, child) for name, child in b.children}
    parts = []
    for name, child in a.children:
        if not (kind := _united(child, later.pop(fold(name), (name, child))[1], leaf)):
            return None
        parts.append((name, kind))
    parts += [(name, child.sql) for name, child in later.values()]
    return a.sql if parts == [(n, child.sql) for n, child in a.children] else nested(a.kind, parts)


def _common(a: Type, b: Type) -> str | None:
    kinds = {a.kind, b.kind}
    if kinds <= INTEGERS.keys():
        holding = (t for t in INTEGERS if always_fits(a.sql, t) and always_fits(b.sql, t))
        return next(holding, "HUGEINT")
    if kinds <= {*INTEGERS, "DECIMAL"}:
        scale = max(a.scale, b.scale)
        return f"DECIMAL({min(max(a.whole_digits, b.whole_digits) + scale, _MOST_DIGITS)},{scale})"
    if kinds <= {*INTEGERS, "DECIMAL", *FLOATS}:
        return "DOUBLE"
    if kinds <= set(TIMESTAMPS):
        return max(kinds, key=TIMESTAMPS.index)
    if kinds <= INSTANTS:
        return "TIMESTAMPTZ_NS"
    is_text = "VARCHAR" in kinds and all(is_castable(each.sql, "VARCHAR") for each in (a, b))
    return "VARCHAR" if is_text else None


def _widened(old: Type, new: Type, for_fractions: bool) -> str | None:
    both = _common(old, new)
    if keeps_files(old, new):
        return new.sql
    has_fractions = new.scale or (new.kind in FLOATS and old.kind in INTEGERS)
    if both and for_fractions and has_fractions:
        return both
    return old.sql if both == old.sql or is_castable(new.sql, old.sql) else None
