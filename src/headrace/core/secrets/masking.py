"""Keeping secrets, and values from the environment, out of text that is shown or stored."""

import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

Mask = Callable[[str], str]

STARS = "***"
#: Shorter values, such as `1` or `dev`, turn up in any text by chance.
SHORTEST_HIDDEN = 4

#: A value shorter than this may be part of a word, and is hidden only where it stands alone.
_WORD_LENGTH = 8
#: A table or a sample cuts long values short, so this much of a secret's start is hidden too.
_PREFIX_LENGTH = 12
_SECRET_NAME = re.compile(
    r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|SALT|AUTH(?!OR)|AUTHORIZATION|COOKIE|WEBHOOK|[^_]_?PWD", re.I
)

#: The environment variables that this process has put into SQL or options.
_used: set[str] = set()
#: Values that name a table or a namespace, which the lake and its messages must spell out.
_names: set[str] = set()


def note_use(variable: str) -> None:
    """Record that a variable's value went into SQL or an option, so that messages mask it."""
    _used.add(variable)


def note_name(value: str) -> None:
    """Record that a value is part of a table's name, so that messages may show it."""
    _names.add(value)


def is_secret_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


def stand_ins() -> dict[str, str]:
    """The replacement text for each value that `note_use` has recorded."""
    values = {name: os.environ.get(name, "") for name in sorted(_used)}
    return {
        value: STARS if is_secret_name(name) else f"@@ENV:{name}"
        for name, value in values.items()
        if is_secret_name(name) or (len(value) >= SHORTEST_HIDDEN and value not in _names)
    }


def without_values(text: str) -> str:
    """Mask the values of the environment variables that went into SQL or options."""
    return hiding(stand_ins())(text) if _used else text


def hiding(replacements: Mapping[str, str]) -> Mask:
    """A function that replaces these values in a text, also where escaped or split into lines."""
    return _hiding(tuple(replacements.items()))


@lru_cache(16)
def _hiding(replacements: tuple[tuple[str, str], ...]) -> Mask:
    shown = {each: stand_in for value, stand_in in replacements for each in _spellings(value)}
    ordered = sorted(shown, key=len, reverse=True)
    starts = re.compile("|".join(_start_of(each, shown[each] == STARS) for each in ordered))

    def mask(text: str) -> str:
        pieces, done, position = [], 0, 0
        while shown and (match := starts.search(text, position)):
            start = match.start()
            length, spelling = max(
                ((_shared_length(each, text[start : start + len(each)]), each) for each in ordered),
                key=lambda found: (found[0], -len(found[1])),
            )
            position = start + length
            is_cut = text.startswith(("…", "..."), position)
            # Paths and addresses that only start alike are not the variable's value.
            if length == len(spelling) or is_cut or shown[spelling] == STARS:
                pieces += [text[done:start], shown[spelling]]
                done = position
            else:
                position = start + 1
        return "".join([*pieces, text[done:]])

    return mask


def _start_of(spelling: str, is_secret: bool) -> str:
    """A pattern for the start of a value."""
    if spelling.isalnum() and len(spelling) < (SHORTEST_HIDDEN if is_secret else _WORD_LENGTH):
        return rf"(?<![^\W_]){spelling}(?![^\W_])"
    return re.escape(spelling[:_PREFIX_LENGTH])


def _spellings(value: str) -> set[str]:
    """A value as it may appear: plain, by line, or escaped for Python, JSON, SQL or a URL."""
    import json

    raw = os.fsencode(value)
    lines = [line for line in value.splitlines() if len(line.strip()) >= SHORTEST_HIDDEN]
    escaped = (repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1])
    in_sql = (value.replace("'", "''"), " ".join(value.split()))
    return {
        each.strip() for each in (value, *lines, *escaped, *in_sql, quote(raw), quote_plus(raw))
    } - {""}


def _shared_length(secret: str, text: str) -> int:
    return next((i for i, letter in enumerate(text) if letter != secret[i]), len(text))


def in_all_text(change: Mask, value: Any) -> Any:
    """Apply `change` to every string in nested lists and dicts, keys included."""
    if isinstance(value, dict):
        return {in_all_text(change, key): in_all_text(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [in_all_text(change, item) for item in value]
    return change(value) if isinstance(value, str) else value
