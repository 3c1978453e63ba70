"""Deleting a branch or a tag, without losing rows that only it holds."""

from headrace.core.discards import DiscardGuard
from headrace.core.errors import LakeError
from headrace.lake.store import Store
from headrace.lake.versioning import branches, refs
from headrace.lake.versioning.irreplaceable_rows import unmerged_rows
from headrace.lake.versioning.protection import check_unprotected
from headrace.lake.versioning.ref_names import MAIN, Kind


def delete_ref(store: Store, kind: Kind, name: str, guard: DiscardGuard) -> None:
    """Refused if a table that `guard` does not allow has rows that no other ref has."""
    if (kind, name) != ("branch", MAIN):
        if kind == "branch":  # Before asking for a confirmation that would not help.
            check_unprotected(store, name)
        unmerged = unmerged_rows(refs.existing(store, name, kind), kind, name)
        cause = f"The {kind} {name} is not merged. Merge it, or remove it anyway."
        if refusals := [r for t, rows in unmerged.items() for r in guard.check(t, rows, cause)]:
            raise LakeError(*refusals)
    branches.delete(store, kind, name)
