"""A query's result, for `query` and `shell`."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from headrace.cli.display.output import rows_grid
from headrace.core.results import Preview

if TYPE_CHECKING:
    from headrace.client import Client

TABLE_ROWS = 40


def rows_text(rows: Preview, whole: bool, advice: str) -> str:
    """A grid, or a query plan as DuckDB draws it. `advice` tells how to see more rows."""
    if rows.columns == ("explain_key", "explain_value"):
        return "\n".join(plan or "" for _, plan in rows.rows).rstrip()
    note = "" if rows.complete else f"\nOnly the first {len(rows.rows)} rows are shown. {advice}"
    return rows_grid(rows, whole) + note


def print_query(
    client: "Client", sql: str, form: Any, ref: str | None, parameters: dict[str, str]
) -> None:
    """Print the rows in a file format. A query that fails midway prints nothing."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows")
        client.query_to_file(path, sql, format=form, ref=ref, parameters=parameters, expand=True)
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()
