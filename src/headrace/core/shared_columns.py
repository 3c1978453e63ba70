"""An Arrow table whose columns lie in several files, as when Python adds a column to its input.

The table's own file has all its names, and an empty stand-in for each column that lies elsewhere.
All the files have the same batches of rows.
"""

from collections.abc import Callable
from typing import Any

#: By each other file's path, pairs of a column's position in the table and in that file.
SharedColumns = dict[str, list[tuple[int, int]]]
#: A smaller table is copied, which is quicker than keeping track of another file.
LEAST_SHARED_BYTES = 2**24


def assembled(path: str, shared: SharedColumns, read: Callable[[str], Any]) -> Any:
    """The whole table, or one batch of it, from what `read` gives for each of its files."""
    own = read(path)
    if not shared:
        return own
    columns = own.columns
    for other, positions in shared.items():
        found = read(other)
        for here, there in positions:
            columns[here] = found.column(there)
    return own.from_arrays(columns, names=own.schema.names)
