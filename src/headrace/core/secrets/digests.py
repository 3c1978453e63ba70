"""Digests of values that must stay unknown, such as those of environment variables.

Anyone can test guesses against a plain digest. These take the user's private key, which is kept
apart from every lake, project and cache.
"""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

#: Machines that have the same text here make the same digests, and so reuse each other's results.
KEY_VARIABLE = "HEADRACE_DIGEST_KEY"

_KEY_BYTES = 32


def keyed_digest(*values: object) -> str:
    """A digest of plain values that only the key's holder can make. It starts with the key's id."""
    key = _key()
    return f"{_mac(key, 'id')[:8]}-{_mac(key, ascii(values))}"


def are_comparable(one: str, other: str) -> bool:
    """Whether two digests were made with the same key. If not, equal values differ in digest."""
    return key_id(one) == key_id(other)


def key_id(digest: str) -> str:
    """The id of the key that a digest was made with. Empty for a digest without a key."""
    return digest.rpartition("-")[0]


def _mac(key: bytes, text: str) -> str:
    return hashlib.blake2b(text.encode(), key=key, digest_size=16).hexdigest()


def _key() -> bytes:
    if shared := os.environ.get(KEY_VARIABLE):
        return hashlib.sha256(os.fsencode(shared)).digest()
    return _stored_key(os.environ.get("XDG_STATE_HOME") or "~/.local/state")


@cache
def _stored_key(state_folder: str) -> bytes:
    """The user's key, created on first use. If it cannot be saved, it lasts for this process."""
    fresh = os.urandom(_KEY_BYTES)
    with suppress(OSError, RuntimeError):
        path = Path(state_folder).expanduser() / "headrace" / "key"
        if not path.exists():
            _create(path, fresh)
        if len(stored := path.read_bytes()) == _KEY_BYTES:
            return stored
    return fresh


def _create(path: Path, key: bytes) -> None:
    """Of several processes that try at once, the first wins, and none sees half a key."""
    from tempfile import NamedTemporaryFile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, buffering=0) as draft, suppress(FileExistsError):
        draft.write(key)
        os.fsync(draft.fileno())
        os.link(draft.name, path)
