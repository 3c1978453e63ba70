"""Taking files through the readers of their formats, for an import or for a source."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import asdict

from headrace.core.errors import DataError
from headrace.engine.session import Session
from headrace.ingest.files.unpacking import unpacked
from headrace.ingest.files.user_file import ZIP, DigestedFile, UserFile, named
from headrace.ingest.progress import Meter, Reporter
from headrace.ingest.readers import reader_classes
from headrace.ingest.readers.csv.reader import check_text_columns
from headrace.ingest.union import FileUnion
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.imports import ImportRequest


class FileReading:
    def __init__(self, session: Session, request: ImportRequest, reporter: Reporter) -> None:
        self._session, self._request, self._reporter = session, request, reporter
        self._readers = {
            reader.format: reader(session, request, reporter.notify) for reader in reader_classes()
        }

    def digested(self, files: Sequence[UserFile]) -> Iterator[DigestedFile]:
        """The files, unpacked, each with a digest of what it would give."""
        meter, sheet = Meter(self._session, self._reporter, "checking", files), self._request.sheet
        for file in files:
            if file.format != ZIP and (content := self._readers[file.format].open(file)):
                yield DigestedFile(file, content)
            else:
                for each in unpacked(self._session, file, meter, self._reporter.notify):
                    has_sheet = sheet and "sheet" in self._readers[each.file.format].options
                    yield each._replace(digest=digest(each.digest, sheet)) if has_sheet else each
            meter.done([file])

    def read(
        self, table: TableVersion | None, files: list[UserFile], guesses: bool = False
    ) -> FileUnion:
        """The rows of files that `digested` gave, in the types that the table has for them."""
        union = FileUnion(table, self._request.adds_columns)
        meter = Meter(self._session, self._reporter, "reading", files)
        for name, reader in self._readers.items():
            if own := [file for file in files if file.format == name]:
                union.read(reader, own, meter, guesses)
        if not union.columns:
            raise DataError(f"{named(files)}: It is empty, so nothing tells the table's columns.")
        check_text_columns(self._request.csv, files, union.columns)
        return union


def check_options_apply(request: ImportRequest, formats: Collection[str]) -> None:
    """An option that none of the files' formats obeys is an error, and never ignored."""
    given, defaults = (asdict(each) | asdict(each.csv) for each in (request, ImportRequest(())))
    for option, value in given.items():
        readers = [reader for reader in reader_classes() if option in reader.options]
        if readers and value != defaults[option] and not any(r.format in formats for r in readers):
            kinds = " or ".join(sorted(reader.title for reader in readers))
            flag = f"--{option.replace('_', '-')}"
            raise DataError(f"{flag} is for {kinds} files, and no file is a {kinds} file.")
