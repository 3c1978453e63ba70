"""One call's open lake, and what the call's arguments mean in it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from headrace.client.checkout import Checkout
from headrace.client.values import NamespaceLike, Ref, RefLike, TableLike, name_of
from headrace.core.errors import LakeError, NotFoundError
from headrace.core.names import TableName, checked_namespace, fold
from headrace.lake.lake import Lake
from headrace.lake.versioning import branches, refs
from headrace.lake.versioning.commits import Note
from headrace.lake.versioning.snapshot import Snapshot
from headrace.project.settings.config import Config


class Visit(NamedTuple):
    config: Config
    lake: Lake
    checkout: Checkout
    given_namespace: NamespaceLike = None

    @property
    def namespace(self) -> str:
        """What bare names mean."""
        given = self.given_namespace
        return self.config.namespace if given is None else checked_namespace(name_of(given))

    def table(self, table: TableLike) -> TableName:
        name = TableName.parse(table if isinstance(table, str) else table.fqn, self.namespace)
        if self.given_namespace is not None and fold(name.namespace) != fold(self.namespace):
            raise LakeError(
                f"{name} is not in the namespace {self.namespace}. Name one of the two."
            )
        return name

    def ref(self, ref: RefLike) -> str:
        return self.branch(None) if ref is None else str(ref)

    def branch(self, branch: RefLike) -> str:
        """The name of a branch to write to."""
        if branch is not None:
            refs.ref_key("branch", name := name_of(branch))
            return name
        current = self.checkout.branch
        if current != refs.MAIN and not refs.head(self.lake.store, current):
            raise NotFoundError(
                f'The current branch "{current}" is gone. Run `headrace checkout {refs.MAIN}`.'
            )
        return current

    def snapshot(self, ref: RefLike) -> Snapshot:
        return refs.resolve(self.lake.store, self.ref(ref))

    def published(self, ref: RefLike) -> Snapshot:
        return refs.resolve_published(self.lake.store, self.ref(ref))

    def start_of(self, branch: RefLike) -> Snapshot:
        """Where a write to a branch starts: at its tip, or at the current branch's if it is new."""
        store, name = self.lake.store, self.branch(branch)
        if tip := refs.head(store, name):
            return tip
        if refs.head(store, name, "tag"):
            refs.existing(store, name)
        branches.check_new("branch", name, start := self.snapshot(None), besides=name)
        return start

    def advance(self, branch: RefLike, onto: Callable[[Snapshot], Snapshot]) -> Ref:
        name = self.branch(branch)
        return Ref(name, branches.advance(self.lake.store, name, onto).id)


def note(subject: str, body: str | None, properties: Mapping[str, str] | None) -> Note:
    texts = {str(key): str(value) for key, value in (properties or {}).items()}
    return Note(f"{subject}\n\n{body}" if body else subject, properties=texts)
