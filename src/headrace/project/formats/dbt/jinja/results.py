"""A query's result as templates use it: the parts of an agate table that macros read."""

import json
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any


class Keyed(Sequence[Any]):
    """Values that can be had by position or by name: a row, a column, or a table's columns."""

    def __init__(self, values: Sequence[Any], keys: Sequence[str] = ()) -> None:
        self._values = tuple(values)
        self._keys = tuple(keys)

    def __getitem__(self, key: Any) -> Any:
        return self.dict()[key] if isinstance(key, str) else self._values[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._values == tuple(other)

    def __repr__(self) -> str:
        return repr(self._values)

    def keys(self) -> tuple[str, ...]:
        return self._keys

    def values(self) -> tuple[Any, ...]:
        return self._values

    def items(self) -> tuple[tuple[str, Any], ...]:
        return tuple(zip(self._keys, self._values, strict=False))

    def get(self, key: str, default: Any = None) -> Any:
        return self.dict().get(key, default)

    def dict(self) -> dict[str, Any]:
        return dict(self.items())


class ResultColumn(Keyed):
    def __init__(self, name: str, values: Sequence[Any]) -> None:
        super().__init__(values)
        self.name = name

    def values_distinct(self) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(self))

    def values_without_nulls(self) -> tuple[Any, ...]:
        return tuple(value for value in self if value is not None)


class ResultTable(Keyed):
    """A sequence of its rows."""

    def __init__(self, names: Iterable[str], rows: Sequence[Sequence[Any]]) -> None:
        self.column_names = names = tuple(names)
        self.rows = Keyed([Keyed([_cell(value) for value in row], names) for row in rows])
        columns = [ResultColumn(n, [row[i] for row in self.rows]) for i, n in enumerate(names)]
        self.columns = Keyed(columns, names)
        super().__init__(self.rows)

    def rename(self, column_names: Iterable[str] | dict[str, str]) -> "ResultTable":
        if isinstance(column_names, dict):
            column_names = [column_names.get(name, name) for name in self.column_names]
        return ResultTable(column_names, self.rows)

    def select(self, key: Iterable[str] | str) -> "ResultTable":
        names = [key] if isinstance(key, str) else list(key)
        return ResultTable(names, [[row[name] for name in names] for row in self.rows])

    def exclude(self, key: Iterable[str] | str) -> "ResultTable":
        left_out = {key} if isinstance(key, str) else set(key)
        return self.select(name for name in self.column_names if name not in left_out)

    def limit(self, count: int) -> "ResultTable":
        return ResultTable(self.column_names, self.rows[:count])

    def print_table(self, *args: Any, **kwargs: Any) -> str:
        """Prints nothing, as only the command line prints. Macros can `log` rows."""
        return ""


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return Decimal(repr(value))
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, default=lambda v: float(v) if isinstance(v, Decimal) else str(v))
    return value
