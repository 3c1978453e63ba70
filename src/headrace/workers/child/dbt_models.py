"""What a dbt Python model is called with: `dbt`, and a DuckDB session that holds its inputs."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa


class _Config:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __call__(self, *args: Any, **options: Any) -> None:
        """The options were read from the file's text."""

    def get(self, key: str, default: Any = None) -> Any:
        value = self._values.get(key)
        return default if value is None else value

    def meta_get(self, key: str, default: Any = None) -> Any:
        return self.get("meta", {}).get(key, default)


class _This:
    def __init__(self, database: str, schema: str, identifier: str, sql: str) -> None:
        self.database, self.schema, self.identifier, self._sql = database, schema, identifier, sql

    def __repr__(self) -> str:
        return self._sql


class _Dbt:
    def __init__(self, session: Any, facts: Mapping[str, Any]) -> None:
        self._session, self._relations = session, facts["relations"]
        self.config, self.this = _Config(facts["config"]), _This(*facts["this"])
        self.is_incremental = facts["is_incremental"]

    def ref(self, *names: str, version: Any = None, v: Any = None) -> Any:
        version = v if version is None else version
        return self._relation("ref", *names, *([] if version is None else [str(version)]))

    def source(self, source: str, table: str) -> Any:
        return self._relation("source", source, table)

    def _relation(self, *call: str) -> Any:
        if (relation := self._relations.get(" ".join(call))) is None:
            raise KeyError(f"Write dbt.{call[0]}(...) with literal names.")
        return self._session.sql(f"from {relation}")


def call(
    model: Callable[..., Any], session: Any, described: str, tables: Mapping[str, pa.Table]
) -> pa.Table:
    """`described` is JSON from the project's loader. `tables` are by argument name."""
    facts = json.loads(described)
    for argument, view in facts["tables"].items():
        session.register(argument, tables[argument])
        session.execute(view)
    result = model(_Dbt(session, facts), session)
    if not hasattr(result, "sql_query"):  # It is a frame, and no DuckDB relation.
        session.register("__result", result)
        result = session.sql("from __result")
    session.execute("set arrow_lossless_conversion = true")
    return result.to_arrow_table()  # So DuckDB gives a frame its types, as under dbt.
