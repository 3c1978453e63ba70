"""Finding the types of JSON files' columns, and staging their rows in a file that DuckDB scans."""

import io
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from headrace.core.errors import DataError, listed
from headrace.core.names import fold
from headrace.core.threads import BUSY_THREADS
from headrace.engine import types
from headrace.engine.session import Session
from headrace.ingest.files.text import open_text
from headrace.ingest.files.user_file import UserFile, named
from headrace.ingest.progress import Meter
from headrace.ingest.reader import TypeMismatch
from headrace.ingest.readers.json.column_types import (
    JSON,
    TEXT,
    JsonType,
    ValueProfile,
    is_name,
    no_values,
)
from headrace.ingest.readers.json.lines import LineParser, blocks
from headrace.ingest.readers.json.parser import JsonText, Record
from headrace.ingest.scans import scan_of
from headrace.pipeline.csv_options import CsvOptions

_MAX_COLUMNS = 4096
_BATCH_BYTES = 2**22

#: Values by the folded name of their column.
Batch = dict[str, list[Any]]


class JsonColumns:
    """The columns of the rows seen so far, by folded name, and the types that they need."""

    def __init__(self, known: Mapping[str, str], options: CsvOptions) -> None:
        self.names: dict[str, str] = {}
        self.profiles: dict[str, ValueProfile] = {}
        self.in_files: set[str] = set()
        self.as_text = set(map(fold, options.text))
        self._known = known

    def add(self, rows: list[Record], file: UserFile) -> Batch:
        batch: Batch = {}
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
        return batch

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

    def targets(self, notify: Callable[[str], None]) -> dict[str, JsonType]:
        return {
            key: TEXT
            if key in self.as_text
            else _target(self.names[key], each, self._known, notify)
            for key, each in self.profiles.items()
        }


class Staged(NamedTuple):
    columns: JsonColumns
    targets: dict[str, JsonType]
    #: A FROM clause. Its columns are named c0, c1 and so on.
    scan: str


def stage_lines(
    session: Session, files: Sequence[UserFile], columns: JsonColumns, meter: Meter
) -> Staged | None:
    """Stage regular JSON Lines quickly. None for all else, faults included: see `stage_objects`.

    Only a block that does not fit the types so far is profiled. If that changes the types after
    some rows were written, all are read once more.
    """
    if any(file.folders for file in files):
        return None
    path, is_whole = session.scratch_path(".arrow"), False

    def learn(block: bytes, file: UserFile) -> LineParser:
        if not block.lstrip().startswith(b"{"):
            raise ValueError("It is no object.")
        for rows in JsonText(io.StringIO(block.decode())).batches():
            columns.add(rows, file)
        targets = columns.targets(lambda _: None)
        fields = [(columns.names[key], target.arrow) for key, target in targets.items()]
        if not fields or not all(target.is_plain for target in targets.values()):
            raise ValueError("Arrow's parser has no such types.")
        return LineParser(pa.schema(fields))

    def parsed(threads: ThreadPoolExecutor) -> Iterator[tuple[bytes, UserFile, pa.Table | None]]:
        """The blocks in order, while the next ones are being parsed.

        Those may meet an old parser or a new one. No table is written once that has changed.
        """
        ahead: deque[Future[tuple[bytes, UserFile, pa.Table | None]]] = deque()
        for file in files:
            for block in blocks(file.path):
                ahead.append(threads.submit(lambda b, f: (b, f, parser.table(b)), block, file))
                if len(ahead) > 2 * BUSY_THREADS:
                    yield ahead.popleft().result()
        yield from (each.result() for each in ahead)

    try:
        with ThreadPoolExecutor(BUSY_THREADS) as threads:
            parser = learn(next(blocks(files[0].path), b""), files[0])
            while not is_whole:
                is_whole, position, staged = True, 0, _numbered(parser.schema.types)
                with pa.ipc.new_file(str(path), staged) as writer:
                    for block, file, table in parsed(threads):
                        if table is None and parser.table(block) is None:
                            parser, is_whole = learn(block, file), False
                            if parser.table(block) is None:
                                return None
                        elif is_whole and table is not None:
                            writer.write_table(table.rename_columns(staged.names))
                        meter.within(position := position + len(block))
    except (DataError, OSError, ValueError, RecursionError):
        return None
    meter.done(files)
    return Staged(columns, columns.targets(lambda _: None), session.scan_arrow(path))


def stage_objects(
    session: Session,
    files: Sequence[UserFile],
    columns: JsonColumns,
    encoding: str,
    meter: Meter,
    notify: Callable[[str], None],
) -> Staged | None:
    """Stage files of any layout and values. None if they have no object."""
    path = session.scratch_path(".parquet")
    with session.scratch_path().open("w+b") as spool:
        count = sum(_spooled(file, encoding, columns, spool, meter) for file in files)
        if not columns.names:
            if count:
                raise DataError(f"{named(files)}: No object has a key, so there is no column.")
            return None
        targets = columns.targets(notify)
        schema = _numbered([target.arrow for target in targets.values()])
        with pq.ParquetWriter(path, schema) as writer:
            for batch in _batches(spool, list(targets)):
                session.check_cancelled()
                arrays = [_array(batch[k], t, columns.names[k], files) for k, t in targets.items()]
                writer.write_batch(pa.record_batch(arrays, schema))
    return Staged(columns, targets, f"FROM {scan_of('parquet', [path])}")


def _numbered(kinds: Sequence[pa.DataType]) -> pa.Schema:
    return pa.schema([(f"c{index}", kind) for index, kind in enumerate(kinds)])


def _spooled(
    file: UserFile, encoding: str, columns: JsonColumns, spool: IO[bytes], meter: Meter
) -> int:
    """Keep a file's values on disk until every row has counted for the types. Gives their count."""
    count = 0
    try:
        with open_text(file.path, encoding, None) as text:
            for rows in JsonText(text).batches():
                pickle.dump((len(rows), columns.add(rows, file)), spool)
                count += len(rows)
                meter.within(os.lseek(text.fileno(), 0, os.SEEK_CUR))
    except (DataError, OSError) as error:
        raise DataError(f"{file.name}: {error}") from error
    except RecursionError:
        raise DataError(f"{file.name}: An object is nested too deeply.") from None
    meter.done([file])
    return count


def _batches(spool: IO[bytes], keys: Sequence[str]) -> Iterator[Batch]:
    end = spool.tell()
    spool.seek(0)
    while (start := spool.tell()) < end:
        joined: Batch = {key: [] for key in keys}
        while spool.tell() < min(end, start + _BATCH_BYTES):
            count, batch = pickle.load(spool)
            for key, values in joined.items():
                values += batch.get(key) or [None] * count
        yield joined


def _target(
    name: str, profile: ValueProfile, known: Mapping[str, str], notify: Callable[[str], None]
) -> JsonType:
    wanted = known.get(fold(name), types.NULL)
    if not profile.kinds:
        return no_values(wanted)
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
