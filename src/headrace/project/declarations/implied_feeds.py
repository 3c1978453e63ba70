"""Other ways to say `from`: a source's `ingestr` block, and a `database` that is attached."""

import re
from typing import Literal

from headrace.core.names import fold
from headrace.project.settings.databases import Databases
from headrace.project.syntax.options import Reader

_STRATEGIES = {
    **dict.fromkeys(("replace", "truncate+insert"), "table"),
    "append": "append",
    "merge": "merge",
    "delete+insert": "delete_insert",
}
_IngestrStrategy = Literal["replace", "truncate+insert", "append", "merge", "delete+insert"]
_DATABASES = ("postgres", "postgresql", "mysql", "mariadb", "sqlite")
_FILES = ("csv", "jsonl", "parquet")
_SCHEME = re.compile(r"(\w+)(?:\+\w+)?://(.*)", re.DOTALL)


def imply_feed(entry: Reader, name: str, databases: Databases) -> None:
    """Add `from` and its options to a source's own, if it has either."""
    if "ingestr" in entry.options:
        implied, key = _of_ingestr(entry.section("ingestr")), "ingestr"
    elif "from" in entry.options or entry.options.get("managed"):
        return
    elif address := databases.attached.get(fold(entry.take("database", str) or "")):
        schema, table = entry.take("schema", str) or "main", entry.take("table", str) or name
        inner = table if schema == "main" else f"{schema}.{table}"
        implied = {"from": address, "from_table": inner, "write_strategy": "table"}
        implied, key = implied | {"schema": schema}, "database"
    else:
        return
    for option, value in implied.items():
        if key == "ingestr" and value and option in entry.options:
            entry.fail(option, f'"ingestr" already says this. Remove "{option}".')
        elif value:
            entry.options.put(option, value, entry.place(key))


def _of_ingestr(block: Reader) -> dict[str, object]:
    """Headrace does the reading, so it serves the addresses that `from` takes."""
    address = block.take("source_uri", str, required=True)
    table: str | None = block.take("source_table", str, required=True)
    strategy = _STRATEGIES[block.take("strategy", _IngestrStrategy) or "replace"]
    key, cursor = block.raw("primary_key"), block.take("incremental_key", str)
    block.finish(("columns", "extra_args"))
    scheme, path = match.groups() if (match := _SCHEME.fullmatch(address or "")) else ("", "")
    if scheme in _FILES:
        address, table = path, None
    elif scheme == "duckdb":
        address = path.removeprefix("/")
    elif scheme and scheme not in _DATABASES:
        advice = "Have a loader return its rows, or a dlt source."
        block.fail("source_uri", f"Headrace does not support ingestr's {scheme}://. {advice}")
    return {
        "from": address,
        "from_table": table,
        "write_strategy": strategy,
        "unique_key": key if strategy == "merge" else None,
        "cursor_column": cursor if strategy in ("merge", "delete_insert") else None,
    }
