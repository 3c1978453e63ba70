"""Merging one ref into a branch."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from headrace.client.values import Ref, RefLike, names_in
from headrace.client.visit import Visit, note
from headrace.client.workspace import Workspace
from headrace.core.errors import ConflictError, LakeError
from headrace.core.names import TableName
from headrace.lake.versioning.commits import Note
from headrace.lake.versioning.merge import Clashes, Conflicts, Side, merged
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.staleness import stale_models
from headrace.runner.publish.merge_checks import RowReferee


class Merged(Struct, frozen=True):
    branch: str
    how: Literal["up to date", "fast-forward", "three-way"]
    #: Where the branch stood, and where it stands.
    before: str
    commit: str
    #: Those that the merge added, changed or dropped.
    tables: tuple[str, ...]
    #: The models whose inputs are no longer those that they were built from.
    stale: tuple[str, ...]


class Merges(Workspace):
    def merge(
        self,
        source: str | Ref,
        into: RefLike = None,
        *,
        message: str | None = None,
        take: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
    ) -> Merged:
        """Merge by table, copying no data. A ConflictError leaves the branch as it was.

        Args:
            source: A branch, a tag or a commit.
            into: By default, the current branch.
            message: Makes a merge commit, even where the branch could simply move forward.
            take: Tables in conflict that are to be as the source has them. `*` is all.
            keep: Tables in conflict that are to stay as they are.
        """
        with self._editing() as visit:
            why = Note(message) if message else None
            before, theirs, after = _merge(visit, source, into, why, names_in(take), names_in(keep))
            how: Literal["up to date", "fast-forward", "three-way"] = "three-way"
            if after.id in (before.id, theirs.id):
                how = "up to date" if after.id == before.id else "fast-forward"
            tables, stale = before.differences(after), stale_models(after)
            return Merged(
                visit.branch(into),
                how,
                before.id,
                after.id,
                tuple(map(str, tables)),
                tuple(map(str, stale)),
            )

    def merge_branch(
        self,
        source_ref: str | Ref,
        into_branch: RefLike = None,
        *,
        commit_message: str | None = None,
        commit_body: str | None = None,
        commit_properties: Mapping[str, str] | None = None,
    ) -> Ref:
        """As `merge`, with Bauplan's arguments, and without looking for stale models."""
        with self._editing() as visit:
            subject = commit_message or _subject(visit, source_ref, into_branch)
            has_note = commit_message or commit_body or commit_properties
            why = note(subject, commit_body, commit_properties) if has_note else None
            *_, after = _merge(visit, source_ref, into_branch, why, (), ())
            return Ref(visit.branch(into_branch), after.id)

    def get_stale_models(self, ref: RefLike = None) -> list[str]:
        """The tables whose inputs are no longer those that they were built from."""
        with self._reading() as visit:
            return list(map(str, stale_models(visit.snapshot(ref))))


def _spelled(source: str | Ref) -> str:
    """A branch is merged as it stands now, whenever its `Ref` was made."""
    return source if isinstance(source, str) else source.name


def _subject(visit: Visit, source: str | Ref, into: RefLike) -> str:
    return f"Merge {_spelled(source)} into {visit.branch(into)}"


def _merge(
    visit: Visit,
    source: str | Ref,
    into: RefLike,
    why: Note | None,
    take: Sequence[str],
    keep: Sequence[str],
) -> tuple[Snapshot, Snapshot, Snapshot]:
    """The target before, the source, and the target after."""
    branch = visit.branch(into)
    if _spelled(source) == branch:
        raise LakeError(f"{branch} cannot be merged into itself. Name the target with --into.")
    theirs, steps = visit.published(_spelled(source)), list[Snapshot]()
    choices, referee = _choices(visit, take, keep), RowReferee(visit.lake, visit.config)

    def onto(tip: Snapshot) -> Snapshot:
        own, asked = why or Note(_subject(visit, source, into)), set[TableName | None]([None])

        def winner(name: TableName) -> Side | None:
            asked.add(name)
            return choices.get(name) or choices.get(None)

        steps[:] = [tip, merged(tip, theirs, own, not why, winner, referee)]
        for name in choices.keys() - asked:
            raise LakeError(
                f"{name} is not in conflict, so nothing was merged. Leave it out, and to have it "
                f"as on one side, run `headrace table revert {name} --from REF` afterwards."
            )
        steps[1].prefetch(changed := tip.differences(steps[1]))
        versions = filter(None, map(steps[1].get, changed))
        files = [file for version in versions for file in visit.lake.files(version)]
        visit.lake.integrity.check_kept(files, "A table to be merged")
        return steps[1]

    try:
        visit.advance(branch, onto)
    except Conflicts as conflicts:
        raise _conflict(conflicts.clashes, _spelled(source), branch) from None
    return steps[0], theirs, steps[1]


def _choices(
    visit: Visit, take: Sequence[str], keep: Sequence[str]
) -> dict[TableName | None, Side]:
    """The side that wins each table. None stands for the others."""
    taken, kept = ({None if t == "*" else visit.table(t) for t in side} for side in (take, keep))
    for name in taken & kept:
        raise LakeError(f"{name or '*'} is named by both --take and --keep. Choose one.")
    return {name: "source" if name in taken else "target" for name in taken | kept}


def _conflict(clashes: Clashes, source: str, branch: str) -> ConflictError:
    lines = [f"  {name}: {why}" for name, why in clashes.items()]
    first = shlex.quote(str(next(iter(clashes))))
    return ConflictError(
        "\n".join(
            [
                f"Cannot merge {source} into {branch}, which is unchanged. In conflict:",
                *lines,
                f"See both sides with `headrace diff {branch} {source} --rows`. "
                f"Then pass, for each table, --take {first} for the version of {source} or "
                f"--keep {first} for that of {branch}. '*' stands for all.",
            ]
        )
    )
