"""Fingerprints, which say what a result was made from, and the digests that they consist of."""

import hashlib

import msgspec
from msgspec import Struct, field

from headrace.core.secrets.masking import without_values
from headrace.core.volatility import Volatility


def _as_text(value: object) -> str:
    if not isinstance(value, Volatility):
        raise TypeError(f"Encoding objects of type {type(value).__name__} is unsupported")
    return str(value)


_ENCODER = msgspec.json.Encoder(order="deterministic", enc_hook=_as_text)


def encode(value: object) -> bytes:
    """JSON in which equal values have equal bytes."""
    return _ENCODER.encode(value)


def digest(*values: object) -> str:
    return hashlib.sha256(encode(values)).hexdigest()[:32]


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """A digest of each thing that decides a result, kept apart so a plan can name the change."""

    #: `lake/format/fingerprint_parts.py` lists the keys.
    parts: dict[str, str]
    #: What else may decide the result, such as the clock. With any, it is never reused.
    volatility: tuple[Volatility, ...] = field(default=(), name="signs")

    @property
    def key(self) -> str | None:
        """What the result is stored under for reuse. None if it cannot be reused."""
        return None if self.volatility else digest(self.parts)

    def with_volatility(self, *found: Volatility) -> "Fingerprint":
        # A detail may be a path that holds the value of an environment variable.
        masked = (Volatility(each.cause, without_values(each.detail)) for each in found)
        return Fingerprint(self.parts, tuple(dict.fromkeys((*self.volatility, *masked))))
