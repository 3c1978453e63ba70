"""Manifests: the lists of a table's data files, in chunks that its later versions can share."""

from collections.abc import Collection, Sequence

from headrace.lake.format.objects import DataFile, Manifest, ManifestRef
from headrace.lake.store import Store

_MANIFEST_SIZE = 128


def files_of(store: Store, manifests: Sequence[ManifestRef]) -> list[DataFile]:
    loaded = store.get_all([manifest.id for manifest in manifests], Manifest)
    return [file for manifest in loaded for file in manifest.files]


def files_beyond(
    store: Store, manifests: Sequence[ManifestRef], others: Sequence[ManifestRef]
) -> list[DataFile]:
    """The files in `manifests` that are not in `others`. Shared manifests are not read."""
    shared = set(manifests) & set(others)
    own, theirs = ([each for each in side if each not in shared] for side in (manifests, others))
    paths = {file.path for file in files_of(store, theirs)}
    return [file for file in files_of(store, own) if file.path not in paths]


def with_files(
    store: Store, manifests: Sequence[ManifestRef], files: Sequence[DataFile]
) -> tuple[ManifestRef, ...]:
    """Add files at the end.

    Small manifests join like the digits of a binary counter, so that after many appends a version
    still has few, and each file is rewritten only a few times.
    """
    kept, tail = list(manifests), list(files)
    while kept and kept[-1].files <= len(tail) <= _MANIFEST_SIZE - kept[-1].files:
        tail = files_of(store, [kept.pop()]) + tail
    pieces = (tail[i : i + _MANIFEST_SIZE] for i in range(0, len(tail), _MANIFEST_SIZE))
    return (*kept, *(_stored(store, piece) for piece in pieces))


def without_files(
    store: Store, manifests: Sequence[ManifestRef], paths: Collection[str]
) -> tuple[ManifestRef, ...]:
    pieces = ((m, [f for f in files_of(store, [m]) if f.path not in paths]) for m in manifests)
    return tuple(m if len(kept) == m.files else _stored(store, kept) for m, kept in pieces if kept)


def _stored(store: Store, files: Sequence[DataFile]) -> ManifestRef:
    key = store.add(Manifest(tuple(files)))
    return ManifestRef(key, len(files), sum(f.rows for f in files), sum(f.size for f in files))
