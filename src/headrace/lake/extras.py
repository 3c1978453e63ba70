"""Back ends whose libraries are installed as extras."""

from collections.abc import Iterator
from contextlib import contextmanager

from headrace.core.errors import LakeError
from headrace.core.extras import missing_extra


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Around imports, so that a missing library names its extra."""
    try:
        yield
    except ImportError as error:
        raise LakeError(missing_extra(extra, purpose)) from error
