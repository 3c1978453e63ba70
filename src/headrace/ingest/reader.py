"""What the reader of a file format must do. The readers themselves are in `readers`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from headrace.core.errors import DataError
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.duplicates import OverlapCheck
from headrace.ingest.files.user_file import UserFile
from headrace.ingest.progress import Meter
from headrace.pipeline.imports import ImportRequest
from headrace.pipeline.schema import Partition

#: Tells whether something that a guess took for granted is so.
Proof = Callable[[], bool]


class FileRows(NamedTuple):
    """The typed rows of one or more files."""

    rows: Rows
    files: Sequence[UserFile]
    #: Given a column, names a file that has values in it. Not needed if the first file has.
    find_file: Callable[[str], str] | None = None
    #: They run while the rows are written, which count only if all of them hold.
    proofs: Sequence[Proof] = ()

    def file_with(self, column: str) -> str:
        return self.find_file(column) if self.find_file else self.files[0].name


class FormatReader(ABC):
    """Reads the files of one format. Each import has its own instance."""

    #: Never change it: tables store digests that are made from it.
    format: ClassVar[str]
    #: What messages call the format.
    title: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    #: Those of `suffixes` that are imported only when named, and not as part of a folder or a zip.
    only_when_named: ClassVar[tuple[str, ...]] = ()
    #: The fields of ImportRequest and CsvOptions that it obeys, of those that not all formats do.
    options: ClassVar[tuple[str, ...]] = ()
    #: Lower ones read first. Formats that store types go before text, which then takes those types.
    order: ClassVar[int] = 50
    #: Whether it has a `guess` of its own.
    can_guess: ClassVar[bool] = False

    def __init__(
        self, session: Session, request: ImportRequest, notify: Callable[[str], None]
    ) -> None:
        self.session, self.request, self.notify = session, request, notify

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        """Whether a file or folder is one table in this format, whatever its suffix."""
        return False

    def open(self, file: UserFile) -> str | None:
        """Called first for each file that was named. Returns a digest of the rows to import.

        With None, the file is decompressed if need be, and its bytes are digested.
        """
        return None

    def check_overlap(self, file: UserFile, check: OverlapCheck) -> None:  # noqa: B027
        """For files that grow: raise if the table has rows of an earlier version of this one."""

    def partitioning(self, file: UserFile) -> tuple[Partition, ...]:
        """The partitioning that a new table takes from the file."""
        return ()

    @abstractmethod
    def read(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        """The rows of the files, with every value kept exactly. Errors name their file.

        `known` has the type of each column so far, by folded name, and is updated after each
        yield. The reader tells `meter` of each file that it has finished.
        """

    def guess(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        """As `read`, but judged by the first rows alone, which spares passes over the files.

        Reading all of the rows gives just what `read` would have, unless that or a proof fails.
        """
        return self.read(files, known, meter)


class WrongGuess(DataError):
    """The first rows do not tell how to read the others."""

    #: SQL that fails for that reason.
    SQL = "error('The first rows are not like the others.')"


class TypeMismatch(DataError):
    """A value is not of the type that its column already has."""

    def __init__(
        self, column: str, wanted: str, example: str, where: str = "true", file: str | None = None
    ) -> None:
        self.column, self.wanted, self.example = column, wanted, example
        #: A predicate that finds the rows with such values.
        self.where = where
        #: The name of the file that holds the value, if the reader can tell.
        self.file = file
        super().__init__(self.against("the table"))

    def against(self, origin: str) -> str:
        """The message, given the table or file that the column's type came from."""
        return (
            f'Column "{self.column}" is {self.wanted} in {origin}, but holds {self.example} here. '
            "Correct the value, or change the column's type."
        )
