"""Where a lake is: a folder, or a PostgreSQL address whose password is never shown."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from headrace.core.errors import LakeError
from headrace.core.secrets import credentials

_SCHEMES = ("postgresql", "postgres")
#: SQLAlchemy names a driver after a plus, and applications keep their addresses so.
_SERVER = re.compile(r"(postgresql|postgres|mysql|mariadb)(?:\+\w+)?://")


class ServerAddress:
    """A database server's address. It prints without its password, which only `url` holds."""

    def __init__(self, url: str) -> None:
        self.url = url
        scheme, _, rest = url.partition("://")
        login, at, place = rest.rpartition("@")
        user, _, password = login.partition(":")
        if re.search(r"[@/]|\?\w+=", login):
            raise LakeError(
                "The address can be read in two ways. In a user's name or a password, "
                "write @ as %40 and / as %2F."
            )
        place, _, query = place.partition("?")
        options = [option for option in query.split("&") if option]
        hidden = [option for option in options if re.search("password|secret", option.lower())]
        passwords = {password, *(option.partition("=")[2] for option in hidden)} - {""}
        _protect(passwords | set(map(unquote, passwords)))
        query = "&".join(option for option in options if option not in hidden)
        self._shown = f"{scheme}://{user}{at}{place}{'?' if query else ''}{query}"

    def __str__(self) -> str:
        return self._shown

    __repr__ = __str__

    def __reduce__(self) -> "tuple[type[ServerAddress], tuple[str]]":
        """Unpickle through `__init__`, so that the other process hides the password too."""
        return type(self), (self.url,)


class PostgresAddress(ServerAddress):
    """One that libpq reads."""


Address = Path | PostgresAddress


def server_in(address: str) -> ServerAddress | None:
    """The server that an address names, if it does. From then on its password is masked."""
    if not (match := _SERVER.match(address)):
        return None
    kind = PostgresAddress if match[1].startswith("postgres") else ServerAddress
    return kind(f"{match[1]}://{address[match.end() :]}")


def _protect(passwords: set[str]) -> None:
    """Register passwords as secrets, with the environment variables that contain them."""
    credentials.protect([] if passwords else ["PGPASSWORD"])
    # Even short ones are hidden: a run's output is stored in the catalog, which the team reads.
    credentials.secrets.update(passwords or {os.environ.get("PGPASSWORD", "")} - {""})
    credentials.variables.update(
        name
        for name, value in os.environ.items()
        if (value in passwords and name not in ("USER", "LOGNAME"))
        or (_SERVER.match(value) and any(p in value for p in passwords))
    )


def address_in(text: str | os.PathLike[str], base: Path) -> Address:
    """Parse a lake's address. A relative path is taken from `base`."""
    text = os.fspath(text)
    scheme, is_url, _ = text.partition("://")
    if is_url and scheme in _SCHEMES:
        return PostgresAddress(text)
    if is_url or "password=" in text or text.startswith(("postgresql:", "postgres:")):
        raise LakeError(  # It is not quoted, as it may hold a password.
            "A lake is a folder or a postgresql:// address. To keep its data on S3, run "
            "`headrace lake init --data s3://BUCKET/PREFIX`."
        )
    try:
        return (base / Path(text).expanduser()).resolve()
    except (RuntimeError, ValueError) as error:
        raise LakeError(f"{text!r} cannot be a lake's folder: {error}") from error


def user_cache() -> Path:
    """The user's cache folder, for files that can be rebuilt or downloaded again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headrace"
