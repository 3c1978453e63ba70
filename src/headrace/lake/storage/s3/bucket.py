"""The objects of an S3 bucket, reached with the usual AWS settings."""

import io
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from headrace.core.errors import LakeError, NotFoundError
from headrace.core.extras import needing
from headrace.lake.storage.interface import StoredFile
from headrace.lake.storage.s3 import aws
from headrace.lake.storage.s3.downloads import ChunkReader, Chunks, download

#: A larger file goes up in parts of this size.
PART_SIZE = 16 * 2**20
#: The most that S3 lists or deletes in one request.
PAGE_SIZE = 1_000
#: After a request has used all its attempts, others fail at once, so that a run ends soon.
_OUTAGE_SECONDS = 30
_URL = re.compile(r"s3://([\w.-]+)(?:/(.*))?")
_CREDENTIALS = "Check the AWS credentials, and what they allow."
_SERVER = "Check the endpoint and the network, and run the command again."
_TOKEN = "The AWS session token has expired. Renew it, and run the command again."
_EXPIRED = (
    "ExpiredToken",
    "TokenRefreshRequired",
    "TokenRetrievalError",
    "UnauthorizedSSOTokenError",
)
#: The error codes for which the deletion of a key is retried.
_TRANSIENT = (
    "SlowDown",
    "InternalError",
    "ServiceUnavailable",
    "RequestTimeout",
    "OperationAborted",
)


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the key."""
    if not (match := _URL.fullmatch(url)):
        raise LakeError(  # It is not quoted, as it may hold a key.
            "Write an S3 location as s3://BUCKET/PREFIX. Credentials come from the AWS settings."
        )
    return match[1], match[2] or ""


class Bucket:
    """Requests to one bucket, with retries. boto3 is loaded only on the first request."""

    def __init__(self, name: str, endpoint: str | None = None) -> None:
        self._name, self._endpoint = name, endpoint
        self._outage = (0.0, "")

    def url(self, key: str) -> str:
        return f"s3://{self._name}/{key}"

    def size(self, key: str) -> int | None:
        try:
            with self._request("read", key) as client:
                return int(client.head_object(Bucket=self._name, Key=key)["ContentLength"])
        except NotFoundError:
            return None

    def read(self, key: str, start: int, end: int) -> bytes:
        content = b"".join(self._chunks(key, start, end))
        if len(content) != end - start:
            raise LakeError(f"{self.url(key)} is not the file that was written. Restore it.")
        return content

    def open(self, key: str) -> IO[bytes]:
        return io.BufferedReader(ChunkReader(self._chunks(key)))

    def download(self, key: str, path: Path) -> None:
        """Download an object. The path appears only once the file is complete."""
        with self._request("read", key) as client:
            client.download_file(self._name, key, str(path), Config=_transfers(client))

    def write(self, key: str, content: IO[bytes]) -> None:
        with self._request("write", key) as client:
            client.upload_fileobj(content, self._name, key, Config=_transfers(client))

    def create(self, key: str, content: bytes) -> None:
        """Write an object unless it exists. The caller reads it back to learn who won a race."""
        with self._request("write", key) as client:
            for is_last in aws.attempts(client):
                try:
                    client.put_object(Bucket=self._name, Key=key, Body=content, IfNoneMatch="*")
                except client.exceptions.ClientError as error:
                    code = _code(error)
                    if code == "ConditionalRequestConflict" and not is_last:
                        continue
                    if code not in ("PreconditionFailed", "NotImplemented"):
                        raise
                    if code == "NotImplemented" and self.size(key) is None:
                        client.put_object(Bucket=self._name, Key=key, Body=content)
                return

    def listing(self, prefix: str) -> list[StoredFile]:
        with self._request("list", prefix) as client:
            pages = client.get_paginator("list_objects_v2").paginate(
                Bucket=self._name, Prefix=prefix, PaginationConfig={"PageSize": PAGE_SIZE}
            )
            return [
                StoredFile(each["Key"], each["Size"], each["LastModified"].timestamp())
                for page in pages
                for each in page.get("Contents", ())
            ]

    def remove(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), PAGE_SIZE):
            self._remove_batch(keys[start : start + PAGE_SIZE])

    def _remove_batch(self, keys: Sequence[str]) -> None:
        """Retry failed keys here: boto3 does not, as the request itself succeeds."""
        with self._request("remove", keys[0]) as client:
            for is_last in aws.attempts(client):
                batch = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
                errors = client.delete_objects(Bucket=self._name, Delete=batch).get("Errors", ())
                failed = {e["Key"]: e["Code"] for e in errors if e["Code"] != "NoSuchKey"}
                for key, code in failed.items():
                    if is_last or code not in _TRANSIENT:
                        raise self._error("remove", key, code)
                if not (keys := list(failed)):
                    return

    def _chunks(self, key: str, start: int = 0, end: int | None = None) -> Chunks:
        with self._request("read", key) as client:
            yield from download(client, self._name, key, start, end)

    @contextmanager
    def _request(self, verb: str, key: str) -> Iterator[Any]:
        """Yield the client, and report its errors by code only: texts may quote a secret."""
        with needing("s3", "Data on S3"):
            from boto3.exceptions import Boto3Error
            from botocore.exceptions import BotoCoreError, ClientError
        if time.monotonic() < self._outage[0]:
            raise self._error(verb, key, self._outage[1])
        try:
            yield (client := aws.client_for(self._endpoint))
        except (ClientError, BotoCoreError, Boto3Error) as error:
            code = _code(error)
            if code == "400" and getattr(error, "operation_name", None) == "HeadObject":
                code = self._error_code_of_get(client, key) or code
            response = getattr(error, "response", None) or {}
            was_retried = response.get("ResponseMetadata", {}).get("MaxAttemptsReached")
            if code in _EXPIRED:
                aws.forget_credentials()
            elif was_retried or re.search("Connect|Timeout", code):
                self._outage = (time.monotonic() + _OUTAGE_SECONDS, code)
            raise self._error(verb, key, code) from None

    def _error_code_of_get(self, client: Any, key: str) -> str | None:
        """Repeat a failed HEAD as a GET, whose answer has a body with the error code."""
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            client.get_object(Bucket=self._name, Key=key, Range="bytes=0-0")["Body"].close()
        except (ClientError, BotoCoreError) as error:
            return _code(error)
        return None

    def _error(self, verb: str, key: str, code: str) -> LakeError:
        problem = f"Cannot {verb} {self.url(key)}"
        if code in ("404", "NoSuchKey"):
            return NotFoundError(f"{problem}: it is missing. Restore it, or write its table again.")
        if code == "NoSuchBucket":
            return LakeError(f"{problem}: there is no such bucket. Make it, or check the endpoint.")
        if code in ("InvalidRange", "PreconditionFailed"):
            return LakeError(f"{problem}: it is not the file that was written. Restore it.")
        if code in _EXPIRED:
            return LakeError(f"{problem}: {code}. {_TOKEN}")
        is_denied = re.search("403|Access|Signature|Token|Auth|Credential|Profile|SSO", code)
        return LakeError(f"{problem}: {code}. {_CREDENTIALS if is_denied else _SERVER}")


def _code(error: Exception) -> str:
    response = getattr(error, "response", None) or {}
    return str(response.get("Error", {}).get("Code") or type(error).__name__)


def _transfers(client: Any) -> Any:
    from boto3.s3.transfer import TransferConfig

    return TransferConfig(
        multipart_threshold=PART_SIZE,
        multipart_chunksize=PART_SIZE,
        max_concurrency=4,
        num_download_attempts=aws.most_attempts(client),
    )
