"""Namespaces, which are versioned with the tables in them."""

from collections.abc import Iterator, Mapping

from headrace.client.arguments import first
from headrace.client.base import ClientBase
from headrace.core.errors import ExistsError, LakeError, NotFoundError, did_you_mean, listed
from headrace.core.names import checked_namespace, fold
from headrace.lake.versioning.commits import note, stage
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.lake_info import Namespace, Ref, RefLike, name_of


def get_namespaces(
    self: ClientBase,
    ref: RefLike = None,
    *,
    filter_by_name: str | None = None,
    limit: int | None = None,
) -> Iterator[Namespace]:
    with self._workspace.reading() as opened:
        names = opened.snapshot(ref).namespaces.items()
    part = fold(filter_by_name or "")
    return first((Namespace(name) for key, name in names if part in key), limit)


def get_namespace(self: ClientBase, namespace: str | Namespace, ref: RefLike = None) -> Namespace:
    with self._workspace.reading() as opened:
        return Namespace(_spelling(name_of(namespace), opened.snapshot(ref)))


def has_namespace(self: ClientBase, namespace: str | Namespace, ref: RefLike = None) -> bool:
    if not self._workspace.has_lake(self._workspace.config()):
        return False
    with self._workspace.reading() as opened:
        return fold(name_of(namespace)) in opened.snapshot(ref).namespaces


def create_namespace(
    self: ClientBase,
    namespace: str | Namespace,
    branch: RefLike = None,
    *,
    commit_body: str | None = None,
    commit_properties: Mapping[str, str] | None = None,
    if_not_exists: bool = False,
) -> Namespace:
    """Writing a table makes its namespace too, so this is seldom needed."""
    name = checked_namespace(name_of(namespace))
    why = note(f"Create the namespace {name}", commit_body, commit_properties)

    def onto(tip: Snapshot) -> Snapshot:
        if fold(name) in tip.namespaces and not if_not_exists:
            raise ExistsError(f"The namespace {name} already exists.")
        return stage(tip, {}, why, {fold(name): name} | tip.namespaces)

    with self._workspace.editing(creates=True) as opened:
        return Namespace(_spelling(name, opened.snapshot(opened.advance(branch, onto))))


def delete_namespace(
    self: ClientBase,
    namespace: str | Namespace,
    branch: RefLike = None,
    *,
    if_exists: bool = False,
    commit_body: str | None = None,
    commit_properties: Mapping[str, str] | None = None,
) -> Ref:
    """Remove an empty namespace in a new commit."""
    name = name_of(namespace)
    why = note(f"Remove the namespace {name}", commit_body, commit_properties)

    def onto(tip: Snapshot) -> Snapshot:
        if not if_exists:
            _spelling(name, tip)
        if held := [e.name.name for e in tip.entries() if fold(e.name.namespace) == fold(name)]:
            raise LakeError(
                f"The namespace {name} holds {listed(held)}. Run `headrace table rm` first."
            )
        return stage(tip, {}, why, {k: v for k, v in tip.namespaces.items() if k != fold(name)})

    with self._workspace.editing() as opened:
        return opened.advance(branch, onto)


def _spelling(name: str, snapshot: Snapshot) -> str:
    if not (found := snapshot.namespaces.get(fold(name))):
        hint = did_you_mean(name, snapshot.namespaces.values())
        raise NotFoundError(f'There is no namespace "{name}".{hint}')
    return found
