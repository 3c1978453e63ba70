"""Downloads from S3 that resume when the connection breaks."""

import io
from collections.abc import Generator
from contextlib import closing
from typing import Any

from headrace.lake.storage.s3.aws import attempts

_CHUNK_SIZE = 2**20

Chunks = Generator[bytes, None, None]


def download(client: Any, bucket: str, key: str, start: int = 0, end: int | None = None) -> Chunks:
    """The bytes of an object or a range, in chunks.

    boto3 retries a request only until its answer begins, so a cut answer is resumed here.
    """
    from botocore.exceptions import ResponseStreamingError
    from s3transfer.utils import S3_RETRYABLE_DOWNLOAD_ERRORS
    from urllib3.exceptions import SSLError

    options = {}
    for is_last in attempts(client):
        if start or end:
            options["Range"] = f"bytes={start}-{end - 1 if end else ''}"
        answer = client.get_object(Bucket=bucket, Key=key, **options)
        if version := answer.get("ETag"):
            options["IfMatch"] = version  # So that the parts are never those of two files.
        try:
            with closing(answer["Body"]) as body:
                for chunk in body.iter_chunks(_CHUNK_SIZE):
                    start += len(chunk)
                    yield chunk
            return
        except (*S3_RETRYABLE_DOWNLOAD_ERRORS, SSLError) as error:
            if is_last:
                raise ResponseStreamingError(error=error) from error


class ChunkReader(io.RawIOBase):
    """Chunks as a file. The first is fetched at once, so a missing object fails on opening."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._unread = memoryview(next(chunks, b""))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(unread))
        buffer[:count], self._unread = unread[:count], unread[count:]
        return count

    def close(self) -> None:
        self._chunks.close()
        super().close()
