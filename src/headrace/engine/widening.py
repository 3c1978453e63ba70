"""The one rule for values of two types in one column. Fields of structs are united by name."""

from collections.abc import Callable
from functools import partial

from headrace.core.names import fold
from headrace.engine.casts import always_fits, is_castable
from headrace.engine.types import FLOATS, INSTANTS, INTEGERS, NULL, TIMESTAMPS, Type, nested, parse

_MOST_DIGITS = 38


def common(one: str, other: str) -> str | None:
    """The type for rows that arrive together. None if the two are of different families."""
    return _united(parse(one), parse(other), _common)


def widened(old: str, new: str, for_fractions: bool = False) -> str | None:
    """A stored column's type once it takes new values. None if it cannot take them.

    It moves toward the common type as far as Iceberg lets its files stay, and with
    `for_fractions` also as far as new fractions need.
    """
    return _united(parse(old), parse(new), partial(_widened, for_fractions=for_fractions))


def keeps_files(old: Type, new: Type) -> bool:
    """Whether Iceberg reads files of one type as the other."""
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
