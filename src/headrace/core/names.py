"""Table names, and the one place where names and values become SQL."""

import math
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Self

from msgspec import Struct

from headrace.core.errors import ProjectError, did_you_mean

Scalar = str | int | float | bool

MAX_NAME_LENGTH = 255
RESERVED_NAMESPACES = frozenset({"information_schema", "memory", "pg_catalog", "system", "temp"})
_CALL = "()"
_ASCII_LOWER = {code: chr(code).lower() for code in range(128)}


@lru_cache(maxsize=2**16)
def fold(name: str) -> str:
    """A name in lower case, for comparing. As in DuckDB, only ASCII letters change."""
    return name.lower() if name.isascii() else name.translate(_ASCII_LOWER)


@lru_cache(maxsize=2**16)
def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: Scalar) -> str:
    """A value as SQL on one line, for the statements in which DuckDB binds no parameters."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return f"({value})" if value < 0 else str(value)
    if isinstance(value, float):
        return f"({value:.17e})" if math.isfinite(value) else f"('{value}'::DOUBLE)"
    text = value.replace("'", "''")
    if "\n" in text:
        return "e'" + text.replace("\\", "\\\\").replace("\n", "\\n") + "'"
    return f"'{text}'"


def parameter_value(value: Scalar) -> str:
    """A parameter as SQL that DuckDB cannot take for a name or a column's position."""
    if isinstance(value, bool) or not isinstance(value, int):
        return f"({literal(value)})"
    kind = "INTEGER" if abs(value) < 2**31 else "BIGINT" if abs(value) < 2**63 else "HUGEINT"
    return f"({literal(value)}::{kind})"


class TableName(Struct, frozen=True, array_like=True, dict=True):
    """`namespace.name`, spelled as written and compared without letter case."""

    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str, default_namespace: str) -> Self:
        """Read `name` or `namespace.name`, refusing what could not be a table of the lake."""
        *qualifiers, name = text.split(".")
        if len(qualifiers) > 1:
            raise ProjectError(f'"{text}" is not a table name. Write name or namespace.name.')
        namespace = qualifiers[0] if qualifiers else default_namespace
        return cls(checked_namespace(namespace), _checked(name))

    @cached_property
    def key(self) -> str:
        return fold(f"{self.namespace}.{self.name}")

    @property
    def sql(self) -> str:
        return f"{quote(self.namespace)}.{quote(self.name.removesuffix(_CALL))}"

    @property
    def is_function(self) -> bool:
        return self.name.endswith(_CALL)

    def as_function(self) -> Self:
        """The name of a function in the lake. It ends in `()`, so no table can clash with it."""
        return type(self)(self.namespace, self.name + _CALL)

    def __str__(self) -> str:
        return f"{self.namespace}.{self.name}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TableName) and self.key == other.key

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.key)


def similar_table(table: TableName, names: Iterable[TableName], default_namespace: str) -> str:
    """A "Did you mean" sentence that suggests one of `names` for `table`, or ""."""

    def spelled(name: TableName) -> str:
        return name.name if fold(name.namespace) == fold(default_namespace) else str(name)

    others = [name for name in names if name != table]
    for name in others:
        if fold(name.name) == fold(table.name):
            return f' Did you mean "{spelled(name)}"?'
    return did_you_mean(spelled(table), map(spelled, others))


def checked_namespace(namespace: str) -> str:
    if fold(namespace) in RESERVED_NAMESPACES or namespace.startswith("__"):
        raise ProjectError(f'The namespace "{namespace}" is reserved. Choose another name.')
    return _checked(namespace)


def _checked(name: str) -> str:
    if name.endswith(_CALL):
        raise ProjectError(f'"{name}" cannot be a name, as it ends in {_CALL}.')
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or set(name) & set("./"):
        raise ProjectError(
            f"{name[:80]!r} cannot be a name. Use 1 to {MAX_NAME_LENGTH} printable characters, "
            "with no dot or slash."
        )
    return name
