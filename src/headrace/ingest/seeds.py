"""Reading a seed's CSV file, with the reader that `import` uses."""

from collections.abc import Callable

from msgspec.structs import replace

from headrace.core.errors import DataError, Place
from headrace.core.names import fold
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.files.user_file import UserFile
from headrace.ingest.readers.csv.reader import check_text_columns, read_csv
from headrace.pipeline.code import SeedCode
from headrace.pipeline.csv_options import with_yaml_keys
from headrace.pipeline.schema import Contract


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
        file = UserFile(str(path), path, "csv", {})
        rows = read_csv(session, [file], known, options, lambda m: notify(for_seed(m))).rows
        check_text_columns(options, [file], rows.columns)
        return rows
    except DataError as error:
        raise DataError(for_seed(str(error)), place=Place(seed.path)) from error
