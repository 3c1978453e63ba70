"""Manifests compressed with Snappy, which PyIceberg reads only with two more packages."""

import io
import zlib
from pathlib import Path

import fastavro
import pyarrow as pa

_MAGIC = b"Obj\x01"
_SYNC = {"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}}
#: An Avro file is its magic bytes, a header and then blocks. Both are Avro records themselves.
_HEADER = {
    "type": "record",
    "name": "Header",
    "fields": [{"name": "meta", "type": {"type": "map", "values": "bytes"}}, _SYNC],
}
_BLOCK = {
    "type": "record",
    "name": "Block",
    "fields": [{"name": "count", "type": "long"}, {"name": "data", "type": "bytes"}, _SYNC],
}


def without_snappy(path: Path) -> bytes | None:
    """The Avro file with its blocks uncompressed. None for any file that is not Avro in Snappy."""
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            return None
        header = fastavro.schemaless_reader(file, _HEADER)
        assert isinstance(header, dict)
        if header["meta"].get("avro.codec") != b"snappy":
            return None
        header["meta"]["avro.codec"] = b"null"
        out = io.BytesIO()
        out.write(_MAGIC)
        fastavro.schemaless_writer(out, _HEADER, header)
        while file.peek(1):
            block = fastavro.schemaless_reader(file, _BLOCK)
            assert isinstance(block, dict)
            fastavro.schemaless_writer(out, _BLOCK, block | {"data": _decompressed(block["data"])})
    return out.getvalue()


def _decompressed(data: bytes) -> bytes:
    block, size = data[:-4], 0
    for index, byte in enumerate(block[:5]):  # It starts with its full size, as a varint.
        size |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            break
    plain: bytes = pa.decompress(block, size, "snappy", asbytes=True)
    if zlib.crc32(plain).to_bytes(4, "big") != data[-4:]:
        raise ValueError("A manifest does not match its checksum.")
    return plain
