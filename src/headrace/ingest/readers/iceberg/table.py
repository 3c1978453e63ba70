"""The current rows of an Iceberg table, through PyIceberg."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast, get_args
from urllib.parse import urlparse

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import ResolveError, ValidationError
from pyiceberg.io import InputStream
from pyiceberg.io import pyarrow as iceberg_arrow
from pyiceberg.serializers import NOOP_COMPRESSOR, FromByteStream, GzipCompressor
from pyiceberg.table import StaticTable

from headrace.core.errors import DataError, listed
from headrace.ingest.files.local import without_scheme
from headrace.ingest.files.user_file import UserFile
from headrace.ingest.readers.iceberg.data_files import rows_of
from headrace.ingest.readers.iceberg.snappy import without_snappy
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import Partition, Transform

_FAULTS = (
    *(OSError, EOFError, ValueError, TypeError, KeyError, NotImplementedError),
    *(zlib.error, ResolveError, ValidationError, pa.ArrowException),
    iceberg_arrow.UnsupportedPyArrowTypeException,
)


class _LocalFile(iceberg_arrow.PyArrowFile):
    def open(self, seekable: bool = True) -> InputStream:
        plain = without_snappy(Path(without_scheme(self.location)))
        return cast(InputStream, pa.BufferReader(plain)) if plain else super().open(seekable)


class _LocalFiles(iceberg_arrow.PyArrowFileIO):
    """Reads only this machine's files, and follows a table whose folder was moved or copied."""

    moved: tuple[str, Path] | None = None

    def new_input(self, location: str) -> iceberg_arrow.PyArrowFile:
        if self.moved and location.startswith(self.moved[0]):
            here = self.moved[1] / location.removeprefix(self.moved[0])
            location = str(here) if here.exists() else location
        if urlparse(location).scheme not in ("", "file"):
            raise DataError(f"It needs {location}. Copy the table's whole folder here first.")
        path = without_scheme(location)
        return _LocalFile(location, path, self.fs_by_scheme("file", None))


class IcebergSource:
    """A table at the newest of its metadata files, or at the one that `file` names."""

    def __init__(
        self, file: UserFile, metadata_files: list[Path], notify: Callable[[str], None]
    ) -> None:
        self._name, self._notify = file.name, notify
        with self._explaining():
            path = (self._newest(metadata_files) if metadata_files else file.path).absolute()
            # Not `from_metadata`, which lets the table's properties name code to load.
            io = _LocalFiles()
            is_packed = path.name.endswith((".gz", ".gz.metadata.json"))
            with path.open("rb") as stream:
                compression = GzipCompressor() if is_packed else NOOP_COMPRESSOR
                metadata = FromByteStream.table_metadata(stream, compression=compression)
            io.moved = (metadata.location.rstrip("/") + "/", path.parent.parent)
            self._table = StaticTable(("import",), metadata, str(path), io, NoopCatalog("import"))
            self._tasks = list(self._table.scan().plan_files())
        self.uuid = str(metadata.table_uuid)
        self.data_files = [task.file.file_path for task in self._tasks]

    @property
    def digest(self) -> str:
        """Iceberg never changes a file, so their names stand for their content."""
        files = (
            (task.file.file_path, sorted(deletes.file_path for deletes in task.delete_files))
            for task in self._tasks
        )
        return digest(str(self._table.schema()), sorted(files))

    def partitioning(self) -> tuple[Partition, ...]:
        """Its current partitioning, without the transforms that Headrace lacks."""
        columns = {field.field_id: field.name for field in self._table.schema().fields}
        kept = []
        for field in self._table.spec().fields:
            transform, _, size = str(field.transform).removesuffix("]").partition("[")
            if transform in get_args(Transform) and (column := columns.get(field.source_id)):
                kept.append(Partition(column, cast(Transform, transform), int(size or 0) or None))
            elif transform != "void":
                self._notify(f'{self._name}: The table is not partitioned by "{field.name}" here.')
        return tuple(kept)

    def copy_to(self, target: Path, tick: Callable[[], None]) -> None:
        """Write its rows as one Parquet file, without those deleted, and under today's names."""
        with self._explaining():
            schema = iceberg_arrow.schema_to_pyarrow(self._table.schema(), include_field_ids=False)
            with pq.ParquetWriter(target, schema) as writer:
                for task in self._tasks:
                    for batch in rows_of(self._table, task):
                        writer.write_batch(batch.cast(schema))
                        tick()

    def _newest(self, metadata_files: list[Path]) -> Path:
        versions: dict[int, list[Path]] = {}
        for path in metadata_files:
            number = re.match(r"v?(\d+)[-.]", path.name)
            versions.setdefault(int(number[1]) if number else -1, []).append(path)
        # A writer updates version-hint.text after its commit, so that may lag behind.
        newest = versions[max(versions)]
        if newest[1:]:
            raise DataError(
                f"Nothing tells which is current of {listed(path.name for path in newest)}. "
                "Name the metadata file that its catalog names."
            )
        self._notify(f"{self._name}: Reading its newest metadata, {newest[0].name}.")
        return newest[0]

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise DataError(f"{self._name}: {error}") from error
        except _FAULTS as error:
            cause = " ".join(str(error).split())[:300]
            if "equality deletes" in cause:
                cause = "It has equality deletes. Compact it with the engine that wrote them."
            raise DataError(f"{self._name}: It cannot be read as Iceberg. {cause}") from error
