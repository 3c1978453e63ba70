"""Recognizing environment variables that look like secrets, so that output can mask them."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote

from headrace.core.secrets import credentials
from headrace.core.secrets.masking import (
    SHORTEST_HIDDEN,
    STARS,
    Mask,
    hiding,
    is_secret_name,
    stand_ins,
)
from headrace.pipeline.code import Script

#: The shortest value that is taken for a secret without being declared as one.
_SHORTEST_TOKEN = 6
#: The same, if the variable's name gives no hint either. Shorter values are words like `staging`.
_SHORTEST_UNNAMED = 8
#: Settings that a name such as `PARTITION_KEY` does not make secret: numbers, dates and switches.
_SETTING = re.compile(r"[\d.:/TZ +-]{1,25}|true|false|(dis|en)abled", re.IGNORECASE)
_SURELY_SECRET = re.compile(r"(TOKEN|SECRET|PASSWORD|API_?KEY)$", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])(?!/)[\w+/=.-]{20,}")
_PASSWORD = re.compile(r"://[^:/@\s]*:(\S+)@|(?:password|pwd)=([^&;\s]+)", re.IGNORECASE)
_QUOTED_NAME = re.compile(r"""["'](\w+)["']""")
#: Variables that every process has, and that messages must be able to show.
_COMMON = {"HOME", "PATH", "PWD", "USER", "LOGNAME", "LANG", "SHELL", "TMPDIR", "HOSTNAME", "TZ"}


def token_masker(scripts: Iterable[Script], secrets: Iterable[str] = ()) -> Mask:
    """A function that masks likely tokens, the variables that the code names, and `secrets`."""
    read = {value: f"@@ENV:{name}" for name, value in named_variables(scripts).items()}
    passwords = (
        spelling
        for value in os.environ.values()
        for match in _PASSWORD.finditer(value)
        for spelling in (match[1] or match[2], unquote(match[1] or match[2]))
        if len(spelling) >= _SHORTEST_TOKEN
    )
    hidden = [*tokens().values(), *passwords, *credentials.secrets]
    return hiding(read | dict.fromkeys(hidden, STARS) | stand_ins() | dict.fromkeys(secrets, STARS))


def named_variables(scripts: Iterable[Script]) -> dict[str, str]:
    """The environment variables whose names stand in quotes in the code, and may be secret."""
    sources = {text for script in scripts for text in script.sources.values()}
    return private_variables(name for text in sources for name in _QUOTED_NAME.findall(text))


def private_variables(names: Iterable[str]) -> dict[str, str]:
    """The environment variables with these names that may be secret."""
    wanted = set(names) - _COMMON
    found = {name: value for name, value in os.environ.items() if name in wanted}
    return {n: v for n, v in found.items() if len(v) >= _SHORTEST_UNNAMED and may_be_secret(v)}


def tokens() -> dict[str, str]:
    """The environment variables that are secret by their names, or by the look of their values."""
    return {
        name: value
        for name, value in os.environ.items()
        if (_SURELY_SECRET.search(name) and len(value) >= SHORTEST_HIDDEN)
        or (_looks_secret(name, value) and may_be_secret(value))
    }


def _looks_secret(name: str, value: str) -> bool:
    return bool(is_secret_name(name) or _RANDOM.fullmatch(value) or _PASSWORD.search(value))


def may_be_secret(value: str) -> bool:
    """Whether a value is long enough to be a secret, and is no number, date, switch or path."""
    is_path = value.startswith("/") and os.path.exists(value)
    return len(value) >= _SHORTEST_TOKEN and not _SETTING.fullmatch(value) and not is_path
