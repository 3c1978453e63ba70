"""Sizes and durations, as people write them."""

import re

from headrace.core.errors import ProjectError

#: Seconds in each unit. Any start of a unit's name stands for it, and the first match wins, so `m`
#: is a minute and `mo` a month. Months and years are at their longest, so `gc` drops nothing early.
_SECONDS = {
    "second": 1,
    "minute": 60,
    "hour": 3_600,
    "day": 86_400,
    "week": 7 * 86_400,
    "month": 31 * 86_400,
    "year": 366 * 86_400,
}
_DURATION_PART = re.compile(r"(\d+)(\.\d+)? *([a-z]+)\s*")
_MAX_INTERVAL_COUNT = 10**9
_PREFIXES = " kmgt"


def _duration(text: str) -> list[tuple[str, str]]:
    """The count and unit of each part of `90m`, `1.5 hours` or `1d12h`. Empty for other text."""
    text = "0s" if text.strip() == "0" else text.strip().lower()
    parts, position = [], 0
    while position < len(text):
        match = _DURATION_PART.match(text, position)
        if not match or not (units := [u for u in _SECONDS if f"{u}s".startswith(match[3])]):
            return []
        parts.append((f"{float(match[1]):.0f}{match[2] or ''}", units[0]))
        position = match.end()
    return parts


def seconds_in(text: str) -> float:
    """The length of a duration, to decide how long to keep something."""
    # Whoever writes `6M` may mean months, and six minutes would drop their history.
    if not (parts := _duration(text)) or re.search(r"\d *M(?![A-Za-z])", text):
        raise ProjectError(
            f'"{text}" is not a span of time. Write one such as 90m, 12h, 30d or 2w.'
        )
    return sum(float(count) * _SECONDS[unit] for count, unit in parts)


def interval(text: object) -> str | None:
    """A duration as a SQL INTERVAL, in which months follow the calendar. None if it is not one."""
    parts = _duration(str(text))
    if not parts or any(float(count) >= _MAX_INTERVAL_COUNT for count, _ in parts):
        return None
    return f"INTERVAL '{' '.join(f'{count} {unit}' for count, unit in parts)}'"


def bytes_in(text: str) -> int:
    """The bytes in a size such as `500MB` or `2GiB`."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b", text.strip().lower())):
        raise ProjectError(f'"{text}" is not a size. Write one such as 500MB or 10GB.')
    return int(float(match[1]) * (1024 if match[3] else 1000) ** _PREFIXES.index(match[2] or " "))


def size_text(size: float) -> str:
    power = next((n for n in range(4) if size < 1000 ** (n + 1)), 4)
    return f"{size / 1000**power:.1f} {_PREFIXES[power].upper()}B" if power else f"{size:.0f} B"
