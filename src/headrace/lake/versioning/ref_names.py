"""What a branch or a tag may be called."""

import re
from typing import Literal

from headrace.core.errors import LakeError

MAIN = "main"

Kind = Literal["branch", "tag"]

_NAME = re.compile(r"\w[\w.\-/]{0,199}")


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and ".." not in name


def ref_key(kind: Kind, name: str) -> str:
    """The catalog's name for a branch or a tag."""
    if not is_name(name):
        raise LakeError(
            f"{name[:80]!r} cannot name a {kind}. Use up to 200 letters, digits and _ . - /"
        )
    return f"{kind}/{name}"
