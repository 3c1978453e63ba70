"""JSON files as rows. DuckDB's reader rounds long numbers and drops repeated keys."""

import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from headrace.core.errors import DataError, listed
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.rows import selected
from headrace.engine.session import Session
from headrace.engine.types import INTEGERS
from headrace.ingest.duplicates import OverlapCheck
from headrace.ingest.files.text import open_text
from headrace.ingest.files.user_file import UserFile, named
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader, TypeMismatch
from headrace.ingest.readers.csv.column_types import typed
from headrace.ingest.readers.json.column_types import JSON, TEXT, JsonType, ValueProfile, is_name
from headrace.ingest.readers.json.parser import JsonText, Record
from headrace.ingest.scans import scan_of
from headrace.pipeline.csv_options import CsvOptions

_MAX_COLUMNS = 4096
_BATCH_BYTES = 2**22
#: Text is never read as one of these, since JSON has its own way to write them.
_OWN_TO_JSON = {*INTEGERS, "FLOAT", "DOUBLE", "BOOLEAN", "JSON", "LIST", "STRUCT", "MAP"}


class JsonReader(FormatReader):
    format, title, order = "json", "JSON", 80
    suffixes = (".json", ".jsonl", ".ndjson")
    options = ("encoding", "text", "decimal", "date_order")

    def check_overlap(self, file: UserFile, check: OverlapCheck) -> None:
        check.by_prefix(file)

    def read(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        if rows := _read(self.session, files, known, self.request.csv, meter, self.notify):
            yield rows


READER = JsonReader


class _SpooledColumns:
    """The values of all files by column, kept on disk until every row has counted for the types."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.names: dict[str, str] = {}
        self.profiles: dict[str, ValueProfile] = {}
        self.in_files: set[str] = set()
        self._spool = spool

    def add(self, rows: list[Record], file: UserFile) -> None:
        batch: dict[str, list[Any]] = {}
        for name in dict.fromkeys(chain.from_iterable(rows)):
            values, key = [row.get(name) for row in rows], self._key(name or "column")
            if key in batch:  # It is spelled in another case in other rows.
                pairs = list(zip(batch[key], values, strict=True))
                if any(None not in pair for pair in pairs):
                    raise DataError('It has a key "" and a key "column". Rename one.')
                values = [new if old is None else old for old, new in pairs]
            batch[key] = values
        self.in_files |= batch.keys()
        for name, value in file.folders.items():
            batch.setdefault(self._key(name), [value] * len(rows))
        for key, values in batch.items():
            self.profiles[key].add(values, file.name)
        pickle.dump((len(rows), batch), self._spool)

    def _key(self, name: str) -> str:
        if (key := fold(name)) not in self.names:
            if not is_name(name):
                raise DataError(f"The key {name!r} cannot name a column. Rename it.")
            if len(self.names) == _MAX_COLUMNS:
                raise DataError(
                    f"It has over {_MAX_COLUMNS:,} different keys, and each would be a column. "
                    "Make each row an object of its own."
                )
            self.names[key], self.profiles[key] = name, ValueProfile()
        return key

    def batches(self) -> Iterator[dict[str, list[Any]]]:
        end = self._spool.tell()
        self._spool.seek(0)
        while (start := self._spool.tell()) < end:
            joined: dict[str, list[Any]] = {key: [] for key in self.names}
            while self._spool.tell() < min(end, start + _BATCH_BYTES):
                count, batch = pickle.load(self._spool)
                for key, values in joined.items():
                    values += batch.get(key) or [None] * count
            yield joined


def _read(
    session: Session,
    files: Sequence[UserFile],
    known: Mapping[str, str],
    options: CsvOptions,
    meter: Meter,
    notify: Callable[[str], None],
) -> FileRows | None:
    """A row for each object and a column for each key. None if no object has a key."""
    staged, as_text = session.scratch_path(".parquet"), set(map(fold, options.text))
    with session.scratch_path().open("w+b") as spool:
        columns, count = _SpooledColumns(spool), 0
        for file in files:
            count += _gather(file, options, columns, meter)
        if not columns.names:
            if count:
                raise DataError(f"{named(files)}: No object has a key, so there is no column.")
            return None
        targets = {
            key: TEXT if key in as_text else _target(columns.names[key], profile, known, notify)
            for key, profile in columns.profiles.items()
        }
        schema = pa.schema([(f"c{i}", target.arrow) for i, target in enumerate(targets.values())])
        with pq.ParquetWriter(staged, schema) as writer:
            for batch in columns.batches():
                session.check_cancelled()
                arrays = [_array(batch[k], t, columns.names[k], files) for k, t in targets.items()]
                writer.write_batch(pa.record_batch(arrays, schema))
    select = ", ".join(
        f"{'NULL' if target.arrow == pa.null() else f'c{i}'}::{target.sql} "
        f"AS {quote(columns.names[key])}"
        for i, (key, target) in enumerate(targets.items())
    )
    rows = session.describe(selected(select, f"FROM {scan_of('parquet', [staged])}"))

    def file_with(name: str) -> str:
        return next(iter(columns.profiles[fold(name)].kinds.values()), files[0].name)

    # Text becomes dates and the like only where the table or a folder's name asks for it.
    kept = tuple(
        key
        for key, target in targets.items()
        if target.sql != "VARCHAR"
        or key in as_text
        or (key in columns.in_files and types.parse(known.get(key, "JSON")).kind in _OWN_TO_JSON)
    )
    reading = CsvOptions(text=kept, decimal=options.decimal, date_order=options.date_order)
    try:
        return FileRows(typed(session, rows, known, reading, ",", lambda _: None), files, file_with)
    except TypeMismatch:
        raise
    except DataError as error:
        raise DataError(f"{named(files)}: {error}") from error


def _gather(file: UserFile, options: CsvOptions, columns: _SpooledColumns, meter: Meter) -> int:
    count = 0
    try:
        with open_text(file.path, options.encoding or "utf-8", None) as text:
            for rows in JsonText(text).batches():
                columns.add(rows, file)
                count += len(rows)
                meter.within(os.lseek(text.fileno(), 0, os.SEEK_CUR))
    except (DataError, OSError) as error:
        raise DataError(f"{file.name}: {error}") from error
    except RecursionError:
        raise DataError(f"{file.name}: An object is nested too deeply.") from None
    meter.done([file])
    return count


def _target(
    name: str, profile: ValueProfile, known: Mapping[str, str], notify: Callable[[str], None]
) -> JsonType:
    wanted = known.get(fold(name), types.NULL)
    if not profile.kinds:
        return JsonType(wanted, pa.null())
    target = profile.best_type(None if wanted == types.NULL else types.parse(wanted))
    if target is not JSON or wanted == "JSON":
        return target
    (kind, file), *others = profile.kinds.items()
    if others and not profile.is_mixed_in_a_file:
        raise DataError(
            f'{others[0][1]}: Column "{name}" holds {others[0][0]} here, but {kind} in {file}. '
            f"Correct one, or pass --text {name} to keep both as text."
        )
    if wanted == types.NULL:
        held = listed(profile.kinds) if others else f"{kind} that no other type keeps"
        notify(f'Column "{name}" has the type JSON, as it holds {held}.')
    elif others:
        raise TypeMismatch(name, wanted, listed(profile.kinds), file=others[0][1])
    return target


def _array(values: list[Any], target: JsonType, name: str, files: Sequence[UserFile]) -> pa.Array:
    try:
        return pa.array(list(map(target.of, values)) if target.convert else values, target.arrow)
    except UnicodeError as error:
        raise DataError(
            f'{named(files)}: Column "{name}" holds half of a surrogate pair, such as \\ud83d '
            "alone, which is not text. Correct the value."
        ) from error
