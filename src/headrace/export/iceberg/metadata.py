"""Where a table version's Iceberg metadata is. It is written when first asked for."""

import re
from io import BytesIO

from msgspec.structs import replace

from headrace.core.errors import LakeError
from headrace.core.names import TableName
from headrace.export.iceberg import table
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.pipeline.fingerprint import digest

#: The lake's folder for this. Each folder in it starts with a digest of its version's files, by
#: which `gc` knows it, and a dash.
_FOLDER = "iceberg"
#: Raise this when the same version would get other bytes.
_REVISION = 2
_PLAIN_PATH = re.compile(r"/[A-Za-z0-9/._~+=,@-]*")


def metadata_location(lake: Lake, name: TableName, version: TableVersion) -> str:
    """The absolute location of an Iceberg metadata file whose one snapshot is this version."""
    return lake.storage.location(metadata_file(lake, name, version))


def metadata_file(lake: Lake, name: TableName, version: TableVersion) -> str:
    """That file's name in the lake's storage."""
    if version.view:
        raise LakeError(
            f"{name} is a {version.kind}, and only a table has Iceberg metadata. "
            "Build a table from it, and read that."
        )
    identity = digest(lake.storage.location(_FOLDER), name.key)
    described = (version.columns, version.schema.last_id, version.partitioning, version.description)
    own_files = replace(version, compacted=None).content  # Compaction keeps `content` itself.
    folder = f"{_FOLDER}/{own_files}-{digest(_REVISION, identity, described)[:16]}"
    names = table.file_names(folder, version)
    if missing := {file for file in names if not lake.storage.exists(file)}:
        files = table.contents(lake, version, identity, folder, lambda name: _uri(lake, name))
        # Callers that race write interchangeable files, so no lock is needed.
        for file, content in zip(names, files, strict=True):
            if file in missing:
                lake.storage.write(file, BytesIO(content))
    return names[-1]


def _uri(lake: Lake, name: str) -> str:
    # Iceberg asks for a scheme, but its readers disagree on what `%`, `#` or a space means after
    # one. They all take a bare path as it is.
    location = lake.storage.location(name)
    return f"file://{location}" if _PLAIN_PATH.fullmatch(location) else location
