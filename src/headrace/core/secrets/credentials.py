"""The credentials of the lakes that this process uses, kept out of workers and of output."""

import os
import re
from collections.abc import Iterable

_DISTINCTIVE_LENGTH = 8
_IN_ADDRESS = r"((?:postgres|mysql|mariadb)[\w+]*://[^:/@\s]*:)\S+(?=@)|([?&]password=)[^&\s]+"

#: The values to mask in all that a run reports.
secrets: set[str] = set()
#: The environment variables that hold them. Of users' code, only loaders, tasks, assets and their
#: checks get these.
variables: set[str] = set()


def protect(names: Iterable[str]) -> None:
    """Treat these environment variables as credentials."""
    found = {name: value for name in names if (value := os.environ.get(name))}
    variables.update(found)
    hide(found.values())


def hide(values: Iterable[str]) -> None:
    """Mask these values. A short one may be a word, so it is masked only in an address."""
    secrets.update(value if len(value) >= _DISTINCTIVE_LENGTH else f":{value}@" for value in values)


def without_passwords(text: str) -> str:
    """Mask the password of any database's address in a text."""
    return re.sub(_IN_ADDRESS, r"\1\2***", text) if "://" in text else text


def withheld() -> dict[str, str]:
    """The environment variables that hold credentials, with their values."""
    return {name: os.environ[name] for name in list(variables) if name in os.environ}
