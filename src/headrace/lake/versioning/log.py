"""The `log` command: the commits that lead to a ref, filtered."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import TypedDict

from msgspec import Struct

from headrace.core.errors import LakeError, NotFoundError
from headrace.lake.format.objects import Commit
from headrace.lake.store import Store
from headrace.lake.versioning import tree
from headrace.lake.versioning.ancestry import ancestry
from headrace.lake.versioning.commits import code_version
from headrace.lake.versioning.snapshot import Snapshot, by_table
from headrace.pipeline.lake_info import Ref

_MOST_AT_ONCE = 256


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

    @property
    def code_version(self) -> str:
        """For a build's commit, the git commit of its code, with `-dirty` if that had edits."""
        return code_version(self.properties)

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


def log(tip: Snapshot, filters: CommitFilters) -> Iterator[CommitInfo]:
    """Newest first, without those that `gc` has dropped. A bad filter raises at the call."""
    tests = [_test(name, value) for name, value in filters.items() if value is not None]
    wanted = (each for each in ancestry(tip) if all(test(each.commit) for test in tests))
    return _described(tip.store, (each for each in wanted if not each.is_expired))


def _described(store: Store, snapshots: Iterator[Snapshot]) -> Iterator[CommitInfo]:
    """In growing groups, so that the first comes at once and many cost few calls to the catalog."""
    size = 1
    while group := list(islice(snapshots, size)):
        trees = [((each.parent() or each).commit.tree, each.commit.tree) for each in group]
        for each, changes in zip(group, tree.all_differences(store, trees), strict=True):
            c, tables = each.commit, tuple(map(str, by_table(changes)))
            yield CommitInfo(
                each.id, c.parents, c.message, c.author, c.time, c.run_id, tables, c.properties
            )
        size = min(2 * size, _MOST_AT_ONCE)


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
