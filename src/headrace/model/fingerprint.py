"""What a result was made from."""

import hashlib

import msgspec
from msgspec import Struct

from headrace.core.secrets.masking import without_values

_ENCODER = msgspec.json.Encoder(order="deterministic")


def encode(value: object) -> bytes:
    """JSON in which equal values have equal bytes."""
    return _ENCODER.encode(value)


def digest(*values: object) -> str:
    return hashlib.sha256(encode(values)).hexdigest()[:32]


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """A digest of each thing that decides a result, kept apart so that a plan can name the change.

    `signs` say what else may decide it, such as the clock. With any, the result is never reused.
    """

    parts: dict[str, str]
    signs: tuple[str, ...] = ()

    @property
    def key(self) -> str | None:
        """What the result is filed under for reuse, if it may be."""
        return None if self.signs else digest(self.parts)

    def with_signs(self, *signs: str) -> "Fingerprint":
        signs = (*self.signs, *map(without_values, signs))  # They may quote a path.
        return Fingerprint(self.parts, tuple(dict.fromkeys(signs)))
