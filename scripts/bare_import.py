"""The least that an exact import of a CSV or JSON Lines file does, with nothing of Headrace.

It takes a digest, looks for values that span lines, and keeps only what prints as it was written.
"""

import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

_PARQUET = "DICTIONARY_SIZE_LIMIT 4096, WRITE_BLOOM_FILTER false"
_ALL_BUT_QUOTES = bytes(set(range(256)) - set(b'"\n'))


def scan(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as lines:
        while block := lines.read(2**20) + lines.readline():
            digest.update(block)
            if file.suffix == ".csv":
                assert b'"' not in block.translate(None, _ALL_BUT_QUOTES).replace(b'""', b"")
    return digest.hexdigest()


def write(file: Path) -> None:
    kinds = {name: kind for name, kind, *_ in duckdb.sql(f"DESCRIBE FROM '{file}'").fetchall()}
    reader = "read_csv" if file.suffix == ".csv" else "read_json"
    texts = f"{reader}('{file}', columns = {dict.fromkeys(kinds, 'VARCHAR')})"
    casts = ", ".join(f"{name}::{kind} AS _{name}" for name, kind in kinds.items())
    kept = ", ".join(f"if(_{name}::VARCHAR = {name}, _{name}, NULL) AS {name}" for name in kinds)
    rows = f"SELECT {kept} FROM (SELECT *, {casts} FROM {texts})"
    duckdb.sql(f"COPY ({rows}) TO 'bare.parquet' ({_PARQUET})")


if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda work: work(Path(sys.argv[1])), (scan, write)))
