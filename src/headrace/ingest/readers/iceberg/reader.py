"""Reading an Iceberg table, named by its folder or by one of its metadata files."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.core.errors import DataError
from headrace.ingest.duplicates import OverlapCheck
from headrace.ingest.files.local import ICEBERG_METADATA
from headrace.ingest.files.user_file import UserFile
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader
from headrace.pipeline.schema import Partition

if TYPE_CHECKING:
    from headrace.ingest.readers.iceberg.table import IcebergSource


class IcebergReader(FormatReader):
    format, title, order = "iceberg", "Iceberg", 10

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        return path.name.endswith(ICEBERG_METADATA) or bool(_metadata_files(path))

    @cached_property
    def _tables(self) -> dict[Path, "IcebergSource"]:
        return {}

    def open(self, file: UserFile) -> str:
        from headrace.ingest.readers.iceberg.table import IcebergSource

        table = IcebergSource(file, _metadata_files(file.path), self.notify)
        for path, other in self._tables.items():
            if other.uuid == table.uuid:
                raise DataError(f"{file.name}: It and {path} are versions of one table. Name one.")
        self._tables[file.path] = table
        return table.digest

    def check_overlap(self, file: UserFile, check: OverlapCheck) -> None:
        table = self._tables[file.path]
        check.by_data_files(file, table.uuid, table.data_files)

    def partitioning(self, file: UserFile) -> tuple[Partition, ...]:
        return self._tables[file.path].partitioning()

    def read(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        from headrace.ingest.readers.parquet.rows import read_parquet

        for file in files:
            copy = file._replace(path=self.session.scratch_path(".parquet"), folders={})
            self._tables[file.path].copy_to(copy.path, self.session.check_cancelled)
            yield read_parquet(self.session, [copy], known)
            meter.done([file])


READER = IcebergReader


def _metadata_files(folder: Path) -> list[Path]:
    paths = (folder / "metadata").glob("*.metadata.json*")
    return sorted(path for path in paths if path.name.endswith(ICEBERG_METADATA))
