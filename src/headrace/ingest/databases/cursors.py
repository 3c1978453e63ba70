"""Taking rows from a cursor of Python values.

They go to DuckDB as JSON lines. Arrow would be as quick, but brings NumPy and pandas with it, whose
imports take longer than most loads.
"""

import glob
from collections.abc import Callable, Sequence
from itertools import starmap

import msgspec

from headrace.core.names import literal
from headrace.engine.session import Session
from headrace.ingest.databases.columns import filled, raw_name
from headrace.ingest.databases.database import Tally

#: For text that the cursor gives as bytes.
UTF8 = "UTF8"
#: msgspec writes bytes in Base64.
_FROM_BYTES = {"BLOB": "from_base64({})", UTF8: "decode(from_base64({}))"}
_BATCH_BYTES, _BATCH_ROWS = 2**21, 2**14


def download_batches(
    fetch: Callable[[int], Sequence[Sequence[object]]],
    kinds: Sequence[str],
    session: Session,
    tally: Tally,
) -> str:
    """`SourceDatabase._download` for values of these DuckDB types. Infinity must come as text."""
    columns = {raw_name(n): kind for n, kind in enumerate(kinds)}
    row, encoder = msgspec.defstruct("Row", list(columns), gc=False), msgspec.json.Encoder()
    path, size, longest = session.scratch_path(".jsonl"), 16, _BATCH_BYTES
    with path.open("wb") as file:
        while rows := fetch(size):
            file.write(lines := encoder.encode_lines(starmap(row, rows)))
            tally.add(len(rows), lines)
            longest = max(longest, len(lines))
            size = max(1, min(4 * size, _BATCH_BYTES * len(rows) // len(lines), _BATCH_ROWS))
    written = (f"{n}: '{'VARCHAR' if k in _FROM_BYTES else k}'" for n, k in columns.items())
    values = (f"{filled(_FROM_BYTES.get(k, '{}'), n)} AS {n}" for n, k in columns.items())
    return (
        f"SELECT {', '.join(values)} FROM read_json({literal(glob.escape(str(path)))}, "
        f"columns = {{{', '.join(written)}}}, format = 'newline_delimited', records = true, "
        f"hive_partitioning = false, maximum_object_size = {longest})"
    )
