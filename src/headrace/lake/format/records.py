"""What a lake stores beside its objects: replaceable records, and where its data lies."""

from typing import Any, Literal

from msgspec import Struct

from headrace.core.names import TableName
from headrace.core.results import RunResult

#: docs/architecture.md says what each kind holds. `lake copy` copies exactly these kinds.
RecordKind = Literal[
    "result",
    "reads",
    "passed",
    "latest",
    "ledger",
    "audited",
    "outcomes",
    "released",
    "moved",
    "protected",
    "built",
    "run",
    "report",
    "journal",
    "usage",
    "homes",
]


class BranchMove(Struct, frozen=True, array_like=True):
    """How a branch came to a commit."""

    #: ISO 8601, in UTC.
    time: str
    #: The commit that it left. None if it was created.
    before: str | None


class RunRecord(Struct, frozen=True):
    id: str
    #: A run is `interrupted` if its process ended before the run did.
    status: Literal["running", "interrupted", "success", "failed"]
    #: `build`, `test`, `audit`, `check` or `freshness`.
    command: str
    project: str
    target: str | None
    branch: str
    author: str
    #: ISO 8601, in UTC.
    started: str
    #: A secret's value is `***`.
    parameters: dict[str, Any] = {}
    seconds: float | None = None
    #: The number of nodes with each status.
    counts: dict[str, int] = {}
    commit: str | None = None
    #: A commit that holds the run's tables. No branch reaches it unless the run published.
    tables: str | None = None


class RunReport(Struct, frozen=True):
    result: RunResult
    #: The id of a `Text` for each node that ran.
    code: dict[str, str]
    #: By id, a digest of the definition of each node or check that failed, and of all upstream.
    definitions: dict[str, str] = {}


class JournalEntry(Struct, frozen=True, array_like=True):
    #: Since the run began.
    seconds: float
    #: A node's or a check's, or "" for the run's own remarks.
    id: str
    #: `started`, `printed`, or the status with which it ended.
    event: str
    text: str


class Usage(Struct, frozen=True):
    """The size of a lake's data files in bytes, as last measured."""

    current: int = 0
    history: int = 0
    #: What builds have replaced since.
    replaced: int = 0


class Repository(Struct, frozen=True):
    #: Its first commits and a digest of its `origin`. A shallow clone shares only the latter.
    marks: tuple[str, ...]
    #: The project's folder in it.
    prefix: str


class Home(Struct, frozen=True):
    identity: str
    #: The project's folder: from a folder lake's place, or else absolute.
    path: str
    host: str
    repository: Repository | None
    #: The ids of table versions that bore its name when it was first seen, but not its models'.
    strays: tuple[str, ...] = ()


class StoredCheck(Struct, frozen=True, array_like=True):
    """An audit or an expectation, in a form that needs no project."""

    #: Its name in messages.
    title: str
    #: The tables and functions that it reads, directly or through sources and ephemeral models.
    reads: tuple[TableName, ...]
    #: JSON that the runner reads. Empty if only a build can run the check.
    definition: str


class DataLocation(Struct, frozen=True, omit_defaults=True):
    """The catalog's record of where its data files are."""

    #: The lake's id, which the claim repeats.
    id: str
    #: An absolute path or an s3:// URL. None for the catalog's own folder.
    data: str | None = None
    endpoint: str | None = None
    #: For a copied lake, the folder to which its views' project paths are relative.
    anchor: str | None = None


class Claim(Struct, frozen=True):
    """The contents of the claim file."""

    lake: str
    #: The owner's `Catalog.identity`. None while the lake is being created.
    catalog: str | None = None
