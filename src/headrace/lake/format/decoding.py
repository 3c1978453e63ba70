"""Reading stored JSON into typed values. `model.fingerprint.encode` writes it."""

import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

import msgspec

from headrace.core.volatility import Cause, Volatility

T = TypeVar("T")


def decode(body: bytes | str, shape: type[T]) -> T:
    value: T = _decoder(shape).decode(body)
    return value


def is_a(body: bytes, kind: type[msgspec.Struct]) -> bool:
    """Whether a stored object is of this kind, without decoding it."""
    return body.startswith(f'{{"type":"{kind.__struct_config__.tag}"'.encode())


@lru_cache(maxsize=1024)
def parse_volatility(text: str) -> Volatility:
    """The value whose `str` is exactly this text, so that object ids and digests are kept."""
    matches = ((cause, re.fullmatch(_pattern(cause), text, re.DOTALL)) for cause in Cause)
    return next(Volatility(cause, match[1] or "") for cause, match in matches if match)


def _pattern(cause: Cause) -> str:
    before, gap, after = map(re.escape, cause.value.partition("{}"))
    return f"{before}(.*){after}" if gap else rf"{before}(?: \((.+)\))?"


def _typed(kind: type, value: Any) -> Any:
    return parse_volatility(value) if kind is Volatility else value


_decoder: Callable[[Any], Any] = cache(partial(msgspec.json.Decoder, dec_hook=_typed))
