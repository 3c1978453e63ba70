"""An open lake, in which the names that a user gives are resolved to branches and tables."""

from collections.abc import Callable
from typing import NamedTuple

from headrace.core.errors import LakeError, NotFoundError
from headrace.core.names import TableName, checked_namespace, fold
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning import branches, refs
from headrace.lake.versioning.protection import check_unprotected
from headrace.lake.versioning.ref_names import MAIN, ref_key
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import NameResolver, no_such_table
from headrace.pipeline.lake_info import NamespaceLike, Ref, RefLike, TableLike, name_of
from headrace.project.settings.config import Config
from headrace.workspace.current_branch import CurrentBranch


class OpenLake(NamedTuple):
    """Where a ref or a branch is None, it is the current branch."""

    config: Config
    lake: Lake
    current_branch: CurrentBranch
    given_namespace: NamespaceLike = None

    @property
    def namespace(self) -> str:
        """The namespace of tables that are named without one."""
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
        """A branch that follows git's reads as main until its first write."""
        name = self.branch(None) if ref is None else str(ref)
        return MAIN if self._is_unborn(name) else name

    def _is_unborn(self, name: str) -> bool:
        return name == self.current_branch.from_git and not refs.head(self.lake.store, name)

    def branch(self, branch: RefLike) -> str:
        """The name of a branch to write to."""
        if branch is not None:
            ref_key("branch", name := name_of(branch))
            return name
        current = self.current_branch.name
        may_be_gone = current not in (MAIN, self.current_branch.from_git)
        if may_be_gone and not refs.head(self.lake.store, current):
            raise NotFoundError(
                f'The current branch "{current}" is gone. Run `headrace checkout {MAIN}`.'
            )
        return current

    def existing_branch(self, branch: RefLike) -> str:
        """As `branch`, for a change that starts none. One that follows git's is created first."""
        if self._is_unborn(name := self.branch(branch)):
            branches.advance(self.lake.store, name, lambda tip: tip, self.start_of(name))
        return name

    def snapshot(self, ref: RefLike) -> Snapshot:
        return refs.resolve(self.lake.store, self.ref(ref))

    def sides(self, before: RefLike, after: RefLike) -> tuple[Snapshot, RefLike]:
        """The commit that a comparison starts from, and the ref that it ends at.

        `before` may be `A...B`, which starts where the two parted.
        """
        if not isinstance(before, str) or ".." not in before:
            return self.snapshot(before), after
        if "..." not in before:
            raise LakeError(
                f"Write {before.replace('..', '...')} to compare from where the two parted, or "
                f"{before.replace('..', ' ')} to compare them as they are."
            )
        if after is not None:
            raise LakeError(f"{before} names both sides. Leave {name_of(after)} out.")
        left, right = (side or None for side in before.split("...", 1))
        return refs.fork_point(self.snapshot(left), self.snapshot(right)), right

    def published(self, ref: RefLike) -> Snapshot:
        """As `snapshot`, but it refuses the unpublished tables of a failed run."""
        return refs.resolve_published(self.lake.store, self.ref(ref))

    def names(self, ref: RefLike) -> NameResolver:
        """What the table names in a query on that ref stand for."""
        return NameResolver(self.snapshot(ref), self.ref(ref))

    def start_of(self, branch: RefLike) -> Snapshot:
        """Where a write to a branch starts: at its tip, or at the current branch's if it is new."""
        store, name = self.lake.store, self.branch(branch)
        if tip := refs.head(store, name):
            return tip
        if refs.head(store, name, "tag"):
            refs.existing(store, name)
        branches.check_new("branch", name, start := self.snapshot(None), besides=name)
        return start

    def start_of_write(self, branch: RefLike) -> Snapshot:
        """As `start_of`, but it refuses a protected branch before any work is done."""
        check_unprotected(self.lake.store, self.branch(branch))
        return self.start_of(branch)

    def advance(self, branch: RefLike, onto: Callable[[Snapshot], Snapshot]) -> Ref:
        """Move a branch to the commit that `onto` makes from its tip."""
        name = self.existing_branch(branch)
        return Ref(name, branches.advance(self.lake.store, name, onto).id)

    def find_table(
        self, table: TableLike, ref: RefLike, snapshot: Snapshot | None = None
    ) -> tuple[TableName, TableVersion]:
        """A table, view or function that must exist, with its name as the lake spells it."""
        snapshot, name = snapshot or self.snapshot(ref), self.table(table)
        entry = snapshot.entry(name) or snapshot.entry(name.as_function())
        if not entry or not (version := snapshot.version(entry)):
            raise no_such_table(name, snapshot, self.ref(ref), self.namespace)
        return entry.name, version
