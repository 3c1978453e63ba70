"""Sizes and spans of time, as people write them."""

import re

from headrace.core.errors import ProjectError

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_WORDS = ("seconds", "minutes", "hours", "days", "weeks")
_PREFIXES = " kmgt"


def seconds_in(text: str) -> float:
    """Of a span such as `30d` or `12 hours`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", text.strip())
    if match and any(word.startswith(match[2]) for word in _WORDS):
        return float(match[1]) * _SECONDS[match[2][0]]
    if text.strip() == "0":
        return 0
    raise ProjectError(f'"{text}" is not a span of time. Write one such as 90m, 12h, 30d or 2w.')


def bytes_in(text: str) -> int:
    """Of a size such as `500MB` or `2GiB`."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b", text.strip().lower())):
        raise ProjectError(f'"{text}" is not a size. Write one such as 500MB or 10GB.')
    return int(float(match[1]) * (1024 if match[3] else 1000) ** _PREFIXES.index(match[2] or " "))


def size_text(size: float) -> str:
    power = next((n for n in range(4) if size < 1000 ** (n + 1)), 4)
    return f"{size / 1000**power:.1f} {_PREFIXES[power].upper()}B" if power else f"{size:.0f} B"
