"""Names such as `marts__feature_x.orders`, by which one query reads several branches."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from msgspec import Struct

from headrace.core.errors import LakeError, NotFoundError
from headrace.core.names import TableName, fold, similar_table
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning import refs
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.snapshot import Snapshot

_SEPARATOR = "__"
#: The prefix of an internal name that is pinned to a commit. No real namespace can start with it.
_PINNED = "__at "


class ForeignView(Struct, frozen=True):
    """A view or a function from another commit, in which the names in its SQL are resolved."""

    version: TableVersion
    commit: str


def on_branch(name: TableName, branch: str) -> TableName:
    """The virtual name of a table on a branch. On main it is the plain name."""
    return name if branch == MAIN else TableName(name.namespace + _SEPARATOR + branch, name.name)


def at_commit(name: TableName, commit: str) -> TableName:
    """An internal name that always resolves to the table in this commit."""
    return TableName(f"{_PINNED}{commit} {name.namespace}", name.name)


def check_spellings(
    namespaces: Collection[str], branches: Collection[str], new: Collection[str]
) -> None:
    """Refuse a `new` namespace or branch that would make a virtual name ambiguous.

    For example, `a__b` cannot be a namespace while there is a namespace `a` and a branch `b`.
    """
    spaces, branch_names = (
        {fold(name): name for name in names} for names in (namespaces, branches)
    )
    for longer in spaces.values():
        for shorter, rest in _splits(longer + _SEPARATOR):
            if not rest or fold(shorter) not in spaces:
                continue
            for tail, branch in (("", None), *branch_names.items()):
                other = branch_names.get(
                    fold(rest) + tail if branch else fold(rest[: -len(_SEPARATOR)])
                )
                if other and not {longer, spaces[fold(shorter)], branch, other}.isdisjoint(new):
                    second = f"{longer} on branch {branch}" if branch else f"the namespace {longer}"
                    raise LakeError(
                        f'"{shorter}{_SEPARATOR}{other}" would mean both {shorter} on branch '
                        f"{other} and {second}. Choose another name."
                    )


def _splits(spelling: str) -> Iterator[tuple[str, str]]:
    """Every way to split a name at a separator."""
    for separator in re.finditer(f"(?={_SEPARATOR})", spelling):
        yield spelling[: separator.start()], spelling[separator.start() + len(_SEPARATOR) :]


class NameResolver:
    """Resolves plain and virtual table names for one session.

    The tips of the other branches are read once, on first use, so they do not move meanwhile.
    """

    def __init__(self, snapshot: Snapshot, ref: str) -> None:
        self.snapshot, self._ref = snapshot, ref

    def get(self, name: TableName) -> TableVersion | ForeignView | None:
        snapshot, plain, _ = self.locate(name)
        version = snapshot.get(plain)
        is_foreign = version and version.view and snapshot.id != self.snapshot.id
        return ForeignView(version, snapshot.id) if version and is_foreign else version

    def require(self, name: TableName, default_namespace: str) -> None:
        snapshot, plain, ref = self.locate(name)
        if not snapshot.entry(plain):
            raise no_such_table(plain, snapshot, ref, default_namespace)

    def locate(self, name: TableName) -> tuple[Snapshot, TableName, str]:
        """The commit that a name refers to, the table's plain name there, and that ref's name."""
        own = self.snapshot
        if name.namespace.startswith(_PINNED):
            commit, _, namespace = name.namespace.removeprefix(_PINNED).partition(" ")
            ref = f"@{commit}"
            return refs.resolve(own.store, ref), TableName(namespace, name.name), ref
        if _SEPARATOR not in name.namespace or fold(name.namespace) in own.namespaces:
            return own, name, self._ref
        found = [
            (
                own if branch == self._ref else Snapshot(own.store, tip),
                TableName(space, name.name),
                branch,
            )
            for space, rest in _splits(name.namespace)
            for branch, tip in self._branches.get(fold(rest), ())
        ]
        held = [each for each in found if fold(each[1].namespace) in each[0].namespaces]
        if held[1:]:
            raise LakeError(
                f"{name} could be on branch {held[0][2]} or on {held[1][2]}. Rename one of them."
            )
        return next(iter(held or found), (own, name, self._ref))

    @cached_property
    def _branches(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = {}
        for branch, tip in refs.named(self.snapshot.store, "branch").items():
            found.setdefault(fold(branch), []).append((branch, tip))
        return found


def no_such_table(name: TableName, snapshot: Snapshot, ref: str, namespace: str) -> NotFoundError:
    hint = similar_table(name, (entry.name for entry in snapshot.entries()), namespace)
    if _SEPARATOR in name.namespace and fold(name.namespace) not in snapshot.namespaces:
        hint = f' Nor has the lake a branch "{name.namespace.partition(_SEPARATOR)[2]}".'
    return NotFoundError(f"{ref} has no table {name}.{hint or ' `headrace table ls` lists them.'}")
