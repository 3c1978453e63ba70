"""Branches and tags."""

from collections.abc import Iterator

from headrace.client.arguments import Names, first, names_in
from headrace.client.base import ClientBase
from headrace.core.discards import DiscardGuard
from headrace.core.errors import ExistsError, LakeError, NotFoundError
from headrace.core.names import fold
from headrace.lake.versioning import branches, protection, refs
from headrace.lake.versioning.ref_deletion import delete_ref
from headrace.lake.versioning.ref_names import MAIN, Kind, is_name, ref_key
from headrace.pipeline.lake_info import Ref, RefLike, name_of


def checkout(
    self: ClientBase, branch: str | Ref, *, create: bool = False, from_ref: RefLike = None
) -> Ref:
    """Make a branch the current one. With `create`, it is first made as by `create_branch`."""
    self._workspace.current_branch(self._workspace.config()).check_switch(name := name_of(branch))
    if create:
        create_branch(self, name, from_ref)
    with self._workspace.reading() as opened:
        tip = refs.existing(opened.lake.store, name)
        opened.current_branch.switch(name)
    return Ref(name, tip.id)


def create_branch(
    self: ClientBase, branch: str | Ref, from_ref: RefLike = None, *, if_not_exists: bool = False
) -> Ref:
    """Start a branch at a ref, by default the current branch. No data is copied."""
    return _create(self, "branch", name_of(branch), from_ref, if_not_exists)


def get_branch(self: ClientBase, branch: str | Ref) -> Ref:
    return _get(self, "branch", name_of(branch))


def get_branches(
    self: ClientBase, *, name: str | None = None, user: str | None = None, limit: int | None = None
) -> Iterator[Ref]:
    """Those with `name` in their names. A `user`'s are those named `user.something`."""
    found = _list(self, "branch", name)
    return first((b for b in found if not user or b.name.startswith(f"{user}.")), limit)


def has_branch(self: ClientBase, branch: str | Ref) -> bool:
    return _has(self, "branch", name_of(branch))


def rename_branch(self: ClientBase, branch: str | Ref, new_branch: str | Ref) -> Ref:
    old, new = name_of(branch), name_of(new_branch)
    with self._workspace.editing() as opened:
        tip = branches.rename(opened.lake.store, "branch", old, new)
        if opened.current_branch.name == old:
            opened.current_branch.switch(new)
    return Ref(new, tip.id)


def delete_branch(
    self: ClientBase, branch: str | Ref, *, if_exists: bool = False, discard: Names = ()
) -> bool:
    """Its last commit can start a branch again, until a `gc` at least 24 hours later.

    `discard` names the tables whose rows may go with it, though no other branch has them.
    """
    current = self._workspace.current_branch(self._workspace.config())
    if (name := name_of(branch)) == current.name != MAIN and not current.from_git:
        raise LakeError(f"{name} is the current branch. Run `headrace checkout main` first.")
    return _delete(self, "branch", name, if_exists, discard)


def protect_branch(self: ClientBase, branch: str | Ref) -> Ref:
    """Let a branch take only merges, of commits whose builds passed."""
    return _set_protected(self, name_of(branch), True)


def unprotect_branch(self: ClientBase, branch: str | Ref) -> Ref:
    return _set_protected(self, name_of(branch), False)


def get_protected_branches(self: ClientBase) -> list[str]:
    with self._workspace.reading() as opened:
        return protection.protected_branches(opened.lake.store)


def create_tag(
    self: ClientBase, tag: str | Ref, from_ref: RefLike = None, *, if_not_exists: bool = False
) -> Ref:
    """A name for one commit, which `gc` then always keeps."""
    return _create(self, "tag", name_of(tag), from_ref, if_not_exists)


def get_tag(self: ClientBase, tag: str | Ref) -> Ref:
    return _get(self, "tag", name_of(tag))


def get_tags(
    self: ClientBase, *, filter_by_name: str | None = None, limit: int | None = None
) -> Iterator[Ref]:
    return first(_list(self, "tag", filter_by_name), limit)


def has_tag(self: ClientBase, tag: str | Ref) -> bool:
    return _has(self, "tag", name_of(tag))


def rename_tag(self: ClientBase, tag: str | Ref, new_tag: str | Ref) -> Ref:
    with self._workspace.editing() as opened:
        tip = branches.rename(opened.lake.store, "tag", name_of(tag), name_of(new_tag))
    return Ref(name_of(new_tag), tip.id, "tag")


def delete_tag(
    self: ClientBase, tag: str | Ref, *, if_exists: bool = False, discard: Names = ()
) -> bool:
    return _delete(self, "tag", name_of(tag), if_exists, discard)


def _create(self: ClientBase, kind: Kind, name: str, from_ref: RefLike, if_not_exists: bool) -> Ref:
    ref_key(kind, name)
    with self._workspace.editing(creates=True) as opened:
        try:
            branches.create(kind, name, start := opened.published(from_ref))
        except ExistsError:
            if not (if_not_exists and (found := refs.head(opened.lake.store, name, kind))):
                raise
            start = found
    return Ref(name, start.id, kind)


def _set_protected(self: ClientBase, name: str, is_protected: bool) -> Ref:
    with self._workspace.editing(creates=is_protected and name == MAIN) as opened:
        return Ref(name, protection.set_protected(opened.lake.store, name, is_protected).id)


def _get(self: ClientBase, kind: Kind, name: str) -> Ref:
    with self._workspace.reading() as opened:
        return Ref(name, refs.existing(opened.lake.store, name, kind).id, kind)


def _list(self: ClientBase, kind: Kind, part: str | None) -> list[Ref]:
    with self._workspace.reading() as opened:
        found = refs.named(opened.lake.store, kind).items()
    return [Ref(name, tip, kind) for name, tip in found if fold(part or "") in fold(name)]


def _has(self: ClientBase, kind: Kind, name: str) -> bool:
    with self._workspace.lake(self._workspace.config()) as lake:
        return bool(lake and is_name(name) and refs.head(lake.store, name, kind))


def _delete(self: ClientBase, kind: Kind, name: str, if_exists: bool, discard: Names) -> bool:
    try:
        with self._workspace.editing() as opened:
            delete_ref(
                opened.lake.store, kind, name, DiscardGuard(names_in(discard), opened.namespace)
            )
    except NotFoundError:
        if not if_exists:
            raise
        return False
    return True
