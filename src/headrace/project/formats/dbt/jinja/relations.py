"""`api.Relation` and `api.Column`, under the attribute names that dbt documents."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from headrace.core.errors import ProjectError
from headrace.core.names import fold, quote

_PARTS = ("database", "schema", "identifier")
_ALL = frozenset(_PARTS)
_INTEGERS = frozenset(
    ["integer", "int", "int1", "int2", "int4", "int8", "short", "long", "signed", "uinteger"]
    + [f"{sign}{size}int" for sign in ("", "u") for size in ("tiny", "small", "big", "huge")]
)


@dataclass(frozen=True)
class DbtRelation:
    database: str | None = None
    schema: str | None = None
    identifier: str | None = None
    type: str | None = None
    #: The parts that are left out of its SQL, and those that are written without quotes.
    omitted: frozenset[str] = frozenset()
    unquoted: frozenset[str] = frozenset()
    #: The SQL that is written in place of its name, for a source in files.
    external: str | None = None
    #: The rows that it shows within a microbatch. `render` gives the name without it.
    where: str | None = None

    Table, View, CTE = "table", "view", "cte"

    @classmethod
    def create(
        cls,
        database: str | None = None,
        schema: str | None = None,
        identifier: str | None = None,
        type: str | None = None,
        quote_policy: Mapping[str, bool] | None = None,
        include_policy: Mapping[str, bool] | None = None,
    ) -> Self:
        relation = cls(database, schema, identifier, type)
        return relation.quote(**quote_policy or {}).include(**include_policy or {})

    @staticmethod
    def add_ephemeral_prefix(name: str) -> str:
        return f"__dbt__cte__{name}"

    @property
    def name(self) -> str | None:
        return self.identifier

    table = name

    @property
    def path(self) -> dict[str, str | None]:
        return {part: getattr(self, part) for part in _PARTS}

    @property
    def is_table(self) -> bool:
        return self.type == "table"

    @property
    def is_view(self) -> bool:
        return self.type == "view"

    @property
    def is_cte(self) -> bool:
        return self.type == "cte"

    def get(self, key: str, default: Any = None) -> Any:
        """Packages recognize a relation as a mapping with this `metadata`."""
        return {"type": "DuckDBRelation"} if key == "metadata" else getattr(self, key, default)

    def include(self, **parts: bool | None) -> Self:
        return replace(self, omitted=_switched_off(self.omitted, parts)) if parts else self

    def quote(self, **parts: bool | None) -> Self:
        return replace(self, unquoted=_switched_off(self.unquoted, parts)) if parts else self

    def incorporate(self, path: Mapping[str, Any] | None = None, **changes: Any) -> Self:
        return replace(self, **path or {}, **changes)

    def replace_path(self, **path: Any) -> Self:
        return replace(self, **path)

    def without_identifier(self) -> Self:
        return replace(self, identifier=None)

    def information_schema(self, view_name: str | None = None) -> Self:
        path = {"schema": "information_schema", "identifier": view_name}
        return self.incorporate(path, unquoted=_ALL, external=None).include(database=False)

    def matches(
        self, database: str | None = None, schema: str | None = None, identifier: str | None = None
    ) -> bool:
        pairs = zip((database, schema, identifier), self.path.values(), strict=True)
        return all(wanted is None or fold(wanted) == fold(own or "") for wanted, own in pairs)

    def render(self) -> str:
        return self.external or ".".join(
            name if part in self.unquoted else quote(name)
            for part in _PARTS
            if (name := getattr(self, part)) and part not in self.omitted
        )

    def __str__(self) -> str:
        name = self.render()
        return f"(select * from {name} where {self.where})" if self.where else name

    def __contains__(self, key: object) -> bool:
        """As in a mapping of its attributes, so `"select" in relation` is false."""
        return isinstance(key, str) and hasattr(self, key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DbtRelation) and self.path == other.path

    def __hash__(self) -> int:
        return hash((self.database, self.schema, self.identifier))


Mapping.register(DbtRelation)


def _switched_off(parts: frozenset[str], policy: Mapping[str, bool | None]) -> frozenset[str]:
    return frozenset(p for p in _PARTS if (p in parts if policy.get(p) is None else not policy[p]))


@dataclass
class DbtColumn:
    column: str
    dtype: str
    char_size: int | None = None
    numeric_precision: int | None = None
    numeric_scale: int | None = None

    @classmethod
    def create(cls, name: str, label_or_dtype: str) -> Self:
        return cls(name, cls.translate_type(label_or_dtype))

    @classmethod
    def from_description(cls, name: str, raw_data_type: str) -> Self:
        if not (match := re.fullmatch(r"(.+?)\((\d+)(?:,\s*(\d+))?\)", raw_data_type)):
            return cls(name, raw_data_type)
        if match[3] is None:
            return cls(name, match[1], int(match[2]))
        return cls(name, match[1], None, int(match[2]), int(match[3]))

    @staticmethod
    def translate_type(dtype: str) -> str:
        return "TEXT" if dtype.upper() == "STRING" else dtype

    @staticmethod
    def string_type(size: int) -> str:
        return f"character varying({size})"

    @staticmethod
    def numeric_type(dtype: str, precision: Any, scale: Any) -> str:
        return dtype if precision is None or scale is None else f"{dtype}({precision},{scale})"

    @property
    def name(self) -> str:
        return self.column

    @property
    def quoted(self) -> str:
        return quote(self.column)

    @property
    def data_type(self) -> str:
        if self.is_string():
            return self.string_type(self.string_size())
        return self.numeric_type(self.dtype, self.numeric_precision, self.numeric_scale)

    def is_string(self) -> bool:
        return self.dtype.lower() in ("text", "varchar", "character varying", "character")

    def is_integer(self) -> bool:
        return self.dtype.lower() in _INTEGERS

    def is_float(self) -> bool:
        return self.dtype.lower() in ("real", "float", "float4", "float8", "double")

    def is_numeric(self) -> bool:
        """False for `DECIMAL(10,2)`, as in dbt-duckdb."""
        return self.dtype.lower() in ("numeric", "decimal")

    def is_number(self) -> bool:
        return self.is_integer() or self.is_float() or self.is_numeric()

    def string_size(self) -> int:
        if not self.is_string():
            raise ProjectError(f"{self.column} is not text, so it has no string_size().")
        return self.char_size or 256

    def literal(self, value: Any) -> str:
        return f"{value}::{self.data_type}"
