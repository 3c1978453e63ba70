"""Branches and tags."""

from collections.abc import Iterator

from headrace.client.request import Names
from headrace.client.values import Ref, RefLike, first, name_of, names_in
from headrace.client.workspace import Workspace
from headrace.core.discards import Guard
from headrace.core.errors import ExistsError, LakeError, NotFoundError
from headrace.core.names import fold
from headrace.lake.versioning import branches, refs
from headrace.lake.versioning.only_copies import unmerged_rows
from headrace.lake.versioning.refs import Kind


class Refs(Workspace):
    @property
    def current_branch(self) -> str:
        """What a call reads and writes unless it names a ref. It is kept with the working copy."""
        return self._checkout(self._config()).branch

    def checkout(self, branch: str | Ref) -> Ref:
        """Make a branch the current one."""
        with self._reading() as visit:
            name = name_of(branch)
            tip = refs.existing(visit.lake.store, name)
            visit.checkout.switch(name)
        return Ref(name, tip.id)

    def create_branch(
        self, branch: str | Ref, from_ref: RefLike = None, *, if_not_exists: bool = False
    ) -> Ref:
        """It copies no data."""
        return self._create("branch", name_of(branch), from_ref, if_not_exists)

    def get_branch(self, branch: str | Ref) -> Ref:
        return self._get("branch", name_of(branch))

    def get_branches(
        self, *, name: str | None = None, user: str | None = None, limit: int | None = None
    ) -> Iterator[Ref]:
        """Those with `name` in their names. A `user`'s are those named `user.something`."""
        found = self._list("branch", name)
        return first((b for b in found if not user or b.name.startswith(f"{user}.")), limit)

    def has_branch(self, branch: str | Ref) -> bool:
        return self._has("branch", name_of(branch))

    def rename_branch(self, branch: str | Ref, new_branch: str | Ref) -> Ref:
        old, new = name_of(branch), name_of(new_branch)
        with self._editing() as visit:
            tip = branches.rename(visit.lake.store, "branch", old, new)
            if visit.checkout.branch == old:
                visit.checkout.switch(new)
        return Ref(new, tip.id)

    def delete_branch(
        self, branch: str | Ref, *, if_exists: bool = False, discard: Names = ()
    ) -> bool:
        """Its last commit can start a branch again, until a `gc` at least 24 hours later.

        `discard` names the tables whose rows may go with it, though no other branch has them.
        """
        if (name := name_of(branch)) == self.current_branch != refs.MAIN:
            raise LakeError(f"{name} is the current branch. Run `headrace checkout main` first.")
        return self._delete("branch", name, if_exists, discard)

    def create_tag(
        self, tag: str | Ref, from_ref: RefLike = None, *, if_not_exists: bool = False
    ) -> Ref:
        """A name for one commit, which `gc` then always keeps."""
        return self._create("tag", name_of(tag), from_ref, if_not_exists)

    def get_tag(self, tag: str | Ref) -> Ref:
        return self._get("tag", name_of(tag))

    def get_tags(
        self, *, filter_by_name: str | None = None, limit: int | None = None
    ) -> Iterator[Ref]:
        return first(self._list("tag", filter_by_name), limit)

    def has_tag(self, tag: str | Ref) -> bool:
        return self._has("tag", name_of(tag))

    def rename_tag(self, tag: str | Ref, new_tag: str | Ref) -> Ref:
        with self._editing() as visit:
            tip = branches.rename(visit.lake.store, "tag", name_of(tag), name_of(new_tag))
        return Ref(name_of(new_tag), tip.id, "tag")

    def delete_tag(self, tag: str | Ref, *, if_exists: bool = False, discard: Names = ()) -> bool:
        return self._delete("tag", name_of(tag), if_exists, discard)

    def _create(self, kind: Kind, name: str, from_ref: RefLike, if_not_exists: bool) -> Ref:
        refs.ref_key(kind, name)
        with self._editing(creates=True) as visit:
            try:
                branches.create(kind, name, start := visit.published(from_ref))
            except ExistsError:
                if not (if_not_exists and (found := refs.head(visit.lake.store, name, kind))):
                    raise
                start = found
        return Ref(name, start.id, kind)

    def _get(self, kind: Kind, name: str) -> Ref:
        with self._reading() as visit:
            return Ref(name, refs.existing(visit.lake.store, name, kind).id, kind)

    def _list(self, kind: Kind, part: str | None) -> list[Ref]:
        with self._reading() as visit:
            found = refs.named(visit.lake.store, kind).items()
        return [Ref(name, tip, kind) for name, tip in found if fold(part or "") in fold(name)]

    def _has(self, kind: Kind, name: str) -> bool:
        with self._lake(self._config()) as lake:
            return bool(lake and refs.is_name(name) and refs.head(lake.store, name, kind))

    def _delete(self, kind: Kind, name: str, if_exists: bool, discard: Names) -> bool:
        try:
            with self._editing() as visit:
                store, guard = visit.lake.store, Guard(names_in(discard), visit.namespace)
                if (kind, name) != ("branch", refs.MAIN):
                    unmerged = unmerged_rows(refs.existing(store, name, kind), kind, name)
                    cause = f"The {kind} {name} is not merged. Merge it, or remove it anyway."
                    refusals = [r for t, n in unmerged.items() for r in guard.check(t, n, cause)]
                    if refusals:
                        raise LakeError(*refusals)
                branches.delete(store, kind, name)
        except NotFoundError:
            if not if_exists:
                raise
            return False
        return True
