"""Downloading a file from an https address, any part of which may be a secret."""

import base64
import ssl
import time
from email.message import Message
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, IncompleteRead, InvalidURL
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from headrace.core.errors import DataError
from headrace.core.results import ImportProgress, Listener, Notice
from headrace.ingest.files.local import format_of
from headrace.ingest.files.user_file import UserFile

_CHUNK_BYTES = 2**20
_SILENCE_SECONDS = 60
#: How long to wait before each further attempt.
_PAUSES = (0.2, 1.0)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_SUFFIXES = {
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "application/json": ".json",
    "application/x-ndjson": ".jsonl",
    "application/vnd.apache.parquet": ".parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/zip": ".zip",
}


class Download(NamedTuple):
    file: UserFile
    #: The server's name for this version of the file, if it has one.
    etag: str | None


class NotModified(Exception):
    """The file still has the ETag that was given."""


def download(url: str, folder: Path, listener: Listener, etag: str | None = None) -> Download:
    """Stream the file into a folder. Messages show only its host and its file name."""
    try:
        request, pauses = _request(url, etag), list(_PAUSES)
    except ValueError:
        raise DataError(
            "The https address cannot be read. In a password, write @ as %40 and / as %2F."
        ) from None
    while True:
        try:
            with build_opener(_SecureRedirects).open(request, timeout=_SILENCE_SECONDS) as response:
                return _saved(url, response, folder, listener)
        except HTTPError as error:
            error.close()
            if etag and error.code == HTTPStatus.NOT_MODIFIED:
                raise NotModified from None
            cause, may_pass = _refusal(error.code), error.code in _PASSING_STATUSES
        except (OSError, HTTPException, UnicodeError) as error:
            cause, may_pass = _failure(getattr(error, "reason", None), error)
        if not (may_pass and pauses):
            raise DataError(f"{shown(url)}: {cause}")
        time.sleep(pauses.pop(0))


def shown(url: str) -> str:
    """The address without its login, folders and query, any of which may hold a token."""
    parts = urlsplit(url)
    *folders, name = unquote(parts.path).removeprefix("/").split("/")
    steps = ["..."] * bool(folders) + [name] if format_of(PurePosixPath(name)) else ["..."]
    return "/".join([f"https://{parts.netloc.rpartition('@')[2]}", *steps])


def _request(url: str, etag: str | None) -> Request:
    parts = urlsplit(url.strip())
    if parts.scheme != "https":
        raise DataError("Anyone on the way could change a file from http://. Use https://.")
    if not parts.hostname or parts.port == 0:  # `port` raises if it is no number.
        raise ValueError
    path, query = (quote(part, safe="%/:=&?~+!$,;'@()*[]") for part in (parts.path, parts.query))
    plain = parts._replace(netloc=parts.netloc.rpartition("@")[2], path=path, query=query)
    request = Request(plain.geturl(), headers={"User-Agent": "headrace"})
    if parts.username is not None:
        login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode())
        request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
    if etag:
        request.add_header("If-None-Match", etag)
    return request


class _SecureRedirects(HTTPRedirectHandler):
    """Follows only those to https, and gives the login to no other host."""

    def redirect_request(self, request: Request, *details: Any) -> Request | None:
        following = super().redirect_request(request, *details)
        if following and following.type != "https":
            raise DataError(f"{shown(request.full_url)}: It redirects to a plain http:// address.")
        login = request.get_header("Authorization")
        if following and login and following.host == request.host:
            following.add_unredirected_header("Authorization", login)
        return following


def _saved(url: str, response: HTTPResponse, folder: Path, listener: Listener) -> Download:
    name = _name(url, response.url, response.headers)
    path = Path(mkdtemp(dir=folder)) / f"download{''.join(PurePosixPath(name).suffixes[-2:])}"
    size, done = response.length, 0
    with path.open("wb") as out:
        while chunk := response.read(_CHUNK_BYTES):
            done += out.write(chunk)
            listener(ImportProgress("downloading", 0, 1, done, size or done))
    if size is not None and done < size:
        raise IncompleteRead(b"")
    if size is None and not response.chunked:
        listener(Notice(f"{name}: The server gave no length, so a cut download would not show."))
    form = format_of(path)
    assert form
    return Download(UserFile(name, path, form, {}), response.headers["ETag"])


def _name(url: str, final_url: str, headers: Message) -> str:
    """What messages call the file. Its suffix tells the format."""
    name = shown(url)
    if headers.get_content_type() == "text/html":
        raise DataError(
            f"{name}: It is a web page, such as a login or a preview. Use the address that "
            "downloads the file itself."
        )
    if not format_of(PurePosixPath(name)):
        hints = (
            headers.get_filename(""),
            urlsplit(final_url).path,
            f"file{_SUFFIXES.get(headers.get_content_type(), '')}",
        )
        told = next((path for path in map(PurePosixPath, hints) if format_of(path)), None)
        if not told:
            raise DataError(
                f"{name}: Neither its name nor its type, {headers.get_content_type()}, tells its "
                "format. Download it under a name that does, such as rows.csv."
            )
        is_compressed = not format_of(PurePosixPath(f"file{told.suffix}"))
        name += f"/file{''.join(told.suffixes[-1 - is_compressed :])}"
    is_encoded = headers["Content-Encoding"] == "gzip" and not name.lower().endswith(".gz")
    return name + ".gz" * is_encoded


def _refusal(status: int) -> str:
    phrase = next((each.phrase for each in HTTPStatus if each == status), "")
    advice = (
        "Try again later." if status in _PASSING_STATUSES else "Check the address and its token."
    )
    return f"The server answered {status} {phrase}. {advice}"


def _failure(reason: object, error: Exception) -> tuple[str, bool]:
    """What went wrong, in words that never quote the address, and whether it may pass."""
    cause = reason if isinstance(reason, OSError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        advice = "To trust a private authority, set SSL_CERT_FILE."
        return (
            f"Its certificate is not trusted: {cause.verify_message.rstrip('.')}. {advice}",
            False,
        )
    if isinstance(cause, InvalidURL | UnicodeError):
        return "It is not a valid address.", False
    if isinstance(cause, HTTPException | ConnectionResetError):
        return "The download was cut short, so none of it was used. Try again.", True
    detail = getattr(cause, "strerror", None) or type(cause).__name__
    return f"It cannot be downloaded: {detail}. Check the address and the network.", False
