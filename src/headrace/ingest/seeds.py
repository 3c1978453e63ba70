"""Reading a seed's CSV file, with the reader that `import` uses."""

import hashlib
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from headrace.core.errors import DataError, Place
from headrace.core.names import fold
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.files.user_file import UserFile
from headrace.ingest.readers.csv.cells import as_utf8
from headrace.ingest.readers.csv.reader import check_text_columns, read_csv
from headrace.ingest.scans import path_in_scan
from headrace.pipeline.code import SeedCode
from headrace.pipeline.csv_options import CsvOptions, with_yaml_keys
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import Columns, Contract


class _Reading(NamedTuple):
    #: Of all that decided it.
    digest: str
    #: The SELECT, split at the path of the copy that it reads.
    parts: list[str]
    columns: Columns
    notices: list[str]


#: The last reading of each seed. A build reads each twice: for its columns, and for its rows.
_readings: dict[str, _Reading] = {}


def read_seed(
    session: Session, seed: SeedCode, contract: Contract | None, notify: Callable[[str], None]
) -> Rows:
    """Every line end becomes LF, in values too, so that a Windows checkout gives the same rows."""
    known = {fold(f.name): f.type for f in contract.fields if f.type} if contract else {}
    path = session.root / seed.path
    options = replace(seed.options, encoding=seed.options.encoding or "utf-8", plain_line_ends=True)

    def for_seed(message: str) -> str:
        return with_yaml_keys(message.removeprefix(f"{path}: "))

    try:
        file = UserFile(str(path), as_utf8(session, path, options), "csv", {})
        reading = _reading(session, file, known, replace(options, encoding=None))
    except (DataError, OSError) as error:
        raise DataError(for_seed(str(error)), place=Place(seed.path)) from error
    for notice in reading.notices:
        notify(for_seed(notice))
    return Rows(path_in_scan(file.path).join(reading.parts), reading.columns)


def _reading(
    session: Session, copy: UserFile, known: Mapping[str, str], options: CsvOptions
) -> _Reading:
    with copy.path.open("rb") as content:
        key = digest(hashlib.file_digest(content, "sha256").hexdigest(), known, options)
    if (last := _readings.get(copy.name)) and last.digest == key:
        return last
    notices: list[str] = []
    rows = read_csv(session, [copy], known, options, notices.append).rows
    check_text_columns(options, [copy], rows.columns)
    reading = _Reading(key, rows.sql.split(path_in_scan(copy.path)), rows.columns, notices)
    if reading.parts[1:]:  # Otherwise it reads a rewritten copy, which goes with its session.
        _readings[copy.name] = reading
    return reading
