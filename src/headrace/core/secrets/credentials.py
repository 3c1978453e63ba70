"""The credentials of the lakes that this process uses, to keep from workers and from output."""

import os
import re
from collections.abc import Iterable

_TELLING_LENGTH = 8
_IN_ADDRESS = r"(postgres(?:ql)?://[^:/@\s]*:)\S+(?=@)|([?&]password=)[^&\s]+"

#: Hidden in what a run reports.
secrets: set[str] = set()
#: Given only to loaders, tasks, assets and checks, which may need them for their own work.
variables: set[str] = set()


def protect(names: Iterable[str]) -> None:
    """Count these environment variables among them."""
    found = {name: value for name in names if (value := os.environ.get(name))}
    variables.update(found)
    hide(found.values())


def hide(values: Iterable[str]) -> None:
    """A short one, such as `test`, is also a word, and is hidden only within an address."""
    secrets.update(value if len(value) >= _TELLING_LENGTH else f":{value}@" for value in values)


def without_passwords(text: str) -> str:
    """For a message that may quote a lake's address, typed where none belongs."""
    return re.sub(_IN_ADDRESS, r"\1\2***", text) if "://" in text else text


def withheld() -> dict[str, str]:
    return {name: os.environ[name] for name in list(variables) if name in os.environ}
