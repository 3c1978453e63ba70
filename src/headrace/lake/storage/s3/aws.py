"""The S3 client, set up from the usual AWS variables, profiles and roles."""

import base64
import hashlib
import os
import random
import threading
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from headrace.core.errors import LakeError

_ATTEMPTS = 6
_CONNECTIONS = 64
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 20.0

_lock = threading.Lock()


def client_for(endpoint: str | None) -> Any:
    """The boto3 client, cached by endpoint, AWS variables and process."""
    from botocore.exceptions import ClientError

    settings = tuple((k, v) for k, v in os.environ.items() if k.startswith("AWS_"))
    with _lock:
        try:
            client, credentials = _connect(endpoint, settings, os.getpid())
        except ValueError:
            raise LakeError(
                "An AWS setting is malformed. Check that the endpoint is a URL, and that "
                "AWS_MAX_ATTEMPTS and the like are numbers."
            ) from None
    try:
        if credentials:
            credentials.get_frozen_credentials()
    except RuntimeError:  # botocore's error for expired credentials that it cannot renew.
        raise ClientError({"Error": {"Code": "ExpiredToken"}}, "Sign") from None
    return client


def forget_credentials() -> None:
    """Make the next request read the credentials again, as they may have been renewed."""
    _connect.cache_clear()


def most_attempts(client: Any) -> int:
    return int(client.meta.config.retries["total_max_attempts"])


def attempts(client: Any) -> Iterator[bool]:
    """A retry loop with backoff, for what boto3 does not retry. It yields True on the last try."""
    count = most_attempts(client)
    for attempt in range(count):
        yield attempt == count - 1
        time.sleep(random.uniform(0, min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE)))


@lru_cache(maxsize=8)
def _connect(endpoint: str | None, *_: object) -> tuple[Any, Any]:
    import boto3
    import botocore.config
    import botocore.session

    session = botocore.session.get_session()
    mode = session.get_config_variable("retry_mode")
    config = botocore.config.Config(
        connect_timeout=5,
        read_timeout=30,
        max_pool_connections=_CONNECTIONS,
        retries={
            "mode": "standard" if mode == "legacy" else mode,
            "total_max_attempts": session.get_config_variable("max_attempts") or _ATTEMPTS,
        },
    )
    # AWS's other tools read this variable first, and boto3 reads only AWS_DEFAULT_REGION.
    aws = boto3.Session(botocore_session=session, region_name=os.environ.get("AWS_REGION") or None)
    client = aws.client("s3", endpoint_url=endpoint, config=config)
    client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    return client, aws.get_credentials()


def _add_md5(request: Any, **_: object) -> None:
    """Add Content-MD5, which many S3-compatible stores require. boto3 sends only a CRC32."""
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    del request.headers["Content-MD5"]
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()
