"""The history of a ref, and going back in it."""

from collections.abc import Callable, Generator, Iterator, Mapping
from datetime import UTC, datetime
from typing import TypedDict, Unpack

from msgspec import Struct

from headrace.client.compatible import refuse_others
from headrace.client.streams import begun
from headrace.client.values import Ref, RefLike, first
from headrace.client.visit import note
from headrace.client.workspace import Workspace
from headrace.core.errors import LakeError, NotFoundError
from headrace.lake.format.objects import Commit
from headrace.lake.versioning.ancestry import ancestry
from headrace.lake.versioning.commits import new_commit
from headrace.lake.versioning.snapshot import Snapshot


class CommitInfo(Struct, frozen=True):
    hash: str
    parents: tuple[str, ...]
    message: str
    author: str
    #: ISO 8601, in UTC.
    time: str
    run_id: str | None
    #: Those that it added, changed or dropped. Unknown, and empty, if `gc` dropped its parent.
    tables: tuple[str, ...]
    properties: dict[str, str]

    # Bauplan's names.

    @property
    def ref(self) -> Ref:
        return Ref(f"@{self.hash}", self.hash, "commit")

    @property
    def parent_ref(self) -> Ref:
        if not self.parents:
            raise NotFoundError("The lake's first commit has no parent.")
        return Ref(f"@{self.parents[0]}", self.parents[0], "commit")

    @property
    def parent_hashes(self) -> list[str]:
        return list(self.parents)

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def body(self) -> str | None:
        return self.message.partition("\n")[2].strip() or None

    @property
    def authored_date(self) -> datetime:
        return datetime.fromisoformat(self.time)


class CommitFilters(TypedDict, total=False):
    """The message and the author match in part. A time without a zone is in UTC."""

    filter_by_message: str | None
    filter_by_author_username: str | None
    filter_by_author_name: str | None
    filter_by_author_email: str | None
    #: Any time of that day.
    filter_by_authored_date: str | datetime | None
    filter_by_authored_date_start_at: str | datetime | None
    filter_by_authored_date_end_at: str | datetime | None
    filter_by_parent_hash: str | None
    filter_by_properties: Mapping[str, str] | None


class Commits(Workspace):
    def get_commits(
        self, ref: RefLike = None, *, limit: int | None = None, **filters: Unpack[CommitFilters]
    ) -> Iterator[CommitInfo]:
        """The commits that lead to a ref, newest first, less those that `gc` has dropped."""
        refuse_others(filters, CommitFilters.__annotations__)
        tests = [_test(name, value) for name, value in filters.items() if value is not None]

        def read() -> Generator[CommitInfo | None, None, None]:
            with self._reading() as visit:
                commits = ancestry(visit.snapshot(ref))
                wanted = (each for each in commits if all(test(each.commit) for test in tests))
                found = first((each for each in wanted if not each.is_expired), limit)
                yield None
                yield from map(_info, found)

        return begun(read())

    def rollback(
        self, to_ref: RefLike = None, branch: RefLike = None, *, commit_body: str | None = None
    ) -> Ref:
        """Make a new commit with the tables of an earlier one: by default, of the one before."""
        with self._editing() as visit:

            def onto(tip: Snapshot) -> Snapshot:
                earlier = visit.published(f"{visit.branch(branch)}~1" if to_ref is None else to_ref)
                why = note(f"Roll back to {earlier.id[:12]}", commit_body, None)
                tree, namespaces = earlier.commit.tree, earlier.namespaces
                if (tip.commit.tree, tip.namespaces) == (tree, namespaces):
                    return tip
                checks = earlier.commit.checks
                return new_commit(tip.store, tree, namespaces.values(), [tip], why, checks)

            return visit.advance(branch, onto)


def _info(snapshot: Snapshot) -> CommitInfo:
    c, parent = snapshot.commit, snapshot.parent()
    tables = tuple(map(str, parent.differences(snapshot))) if parent else ()
    return CommitInfo(
        snapshot.id, c.parents, c.message, c.author, c.time, c.run_id, tables, c.properties
    )


def _test(name: str, value: object) -> Callable[[Commit], bool]:
    if isinstance(value, Mapping):
        return lambda commit: value.items() <= commit.properties.items()
    if name == "filter_by_parent_hash":
        return lambda commit: any(parent.startswith(str(value)) for parent in commit.parents)
    if "date" not in name:
        field = "message" if name == "filter_by_message" else "author"
        return lambda commit: str(value) in getattr(commit, field)
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        raise LakeError(f'{name}: "{value}" is not a time such as 2026-06-30T22:00.') from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def test(commit: Commit) -> bool:
        made = datetime.fromisoformat(commit.time).astimezone(moment.tzinfo)
        if name.endswith("date"):
            return made.date() == moment.date()
        return made >= moment if name.endswith("start_at") else made <= moment

    return test
