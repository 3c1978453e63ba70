"""Taking over the tables of the DuckDB file in which another tool has built the project."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from headrace.compiler.checked import owner_of
from headrace.core.errors import DataError, Problem, ProjectError, error_count
from headrace.core.names import TableName
from headrace.core.signals import uninterrupted
from headrace.engine.session import Session
from headrace.ingest.duckdb_file import DuckDbFile
from headrace.lake.format.objects import Owner, TableVersion
from headrace.lake.versioning.commits import CommitMetadata
from headrace.lake.versioning.irreplaceable_rows import holds_history
from headrace.lake.versioning.merge import publish
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.fingerprint import Fingerprint
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.request import RunRequest
from headrace.project.loading import load_project
from headrace.runner.publish.merge_checks import QueryRowChecker
from headrace.workspace.workspace import Workspace


class MovedTable(Struct, frozen=True):
    table: str
    rows: int
    #: Whether its model adds to these rows. Else a build replaces them, or no model has them.
    continues: bool


class MovedIn(Struct, frozen=True):
    branch: str
    #: None if there was nothing to copy.
    commit: str | None
    tables: tuple[MovedTable, ...]
    #: Why a table or a view of the file was not copied, by its name.
    left: dict[str, str]


def move_in(workspace: Workspace, request: RunRequest, file: Path | None) -> MovedIn:
    config = workspace.config(needs_project=True)
    if not (file := file or config.database_file):
        raise ProjectError("The project names no DuckDB file. Give one: headrace move-in FILE")
    if not file.is_file():
        raise ProjectError(f"There is no file {file}. Name the DuckDB file, or just build.")
    project = load_project(config, {})
    if error_count(project.problems):  # A broken model's table would be taken for raw data.
        raise ProjectError(*project.problems)
    nodes = {n.table: n for n in project.nodes if n.writing is not Materialization.NONE}
    request = replace(request, namespace=config.namespace)
    with workspace.working() as opened, opened.lake.storage.scratch() as scratch:
        lake, branch = opened.lake, opened.branch(request.branch)
        base = opened.start_of(request.branch)
        move = _Move(nodes, owner_of(config), base, request)
        session = Session(
            lake, base.get, config.root, config.timezone, scratch, request.memory_limit
        )
        with session.recycled() as session:
            copies = session.interruptibly(partial(move.copies, session, file))
        commit = None
        if copies:
            note, checker = (
                CommitMetadata(f"Move in from {file.name}"),
                QueryRowChecker(lake, config),
            )
            with uninterrupted():
                commit = publish(branch, base, copies, note, checker).id
    tables = (
        MovedTable(str(name), version.rows or 0, _continues(nodes.get(name)))
        for name, version in copies.items()
    )
    return MovedIn(branch, commit, tuple(tables), move.left)


class _Move:
    def __init__(
        self, nodes: dict[TableName, Node], owner: Owner, base: Snapshot, request: RunRequest
    ) -> None:
        self._nodes, self._owner, self._base, self._guard = nodes, owner, base, request.guard
        self.left: dict[str, str] = {}

    def copies(self, session: Session, path: Path) -> dict[TableName, TableVersion]:
        """Raises if a table whose rows no build can make cannot be copied."""
        file = DuckDbFile(session, path)
        for view in file.views():
            if view not in self._nodes:
                self.left[str(view)] = "It is a view. Make it a model, or import its rows."
        tables = [table for table in file.tables() if self._is_wanted(table)]
        if refusals := [each for table in tables for each in self._refusals(table)]:
            raise ProjectError(*refusals)
        copies = {}
        for table in tables:
            node = self._nodes.get(table)
            try:
                version = file.copy(table)
            except DataError as error:
                if _continues(node):
                    raise DataError(f"The history in {table} cannot be moved. {error}") from error
                self.left[str(table)] = str(error)
                continue
            # With no fingerprint, rows count as history. With an empty one, a build replaces them.
            made_from = Fingerprint({}) if node and not _continues(node) else None
            owner = self._owner if node else None
            copies[table] = replace(version, owner=owner, fingerprint=made_from)
        return copies

    def _is_wanted(self, table: TableName) -> bool:
        node = self._nodes.get(table)
        if node and not _continues(node) and self._base.entry(table):
            self.left[str(table)] = "The lake has it already, and a build makes it."
            return False
        return True

    def _refusals(self, table: TableName) -> Iterator[Problem]:
        if not (present := self._base.get(table)):
            return
        if present.owner and not self._owner.matches(present.owner):
            yield Problem(f"{table} belongs to {present.owner}. Move into a lake of its own.")
        elif holds_history(present):
            cause = f"The lake has {table} already, and the file's table would replace it."
            yield from self._guard.check(table, present.rows, cause)


def _continues(node: Node | None) -> bool:
    return bool(node and (node.update or node.writing.accumulates))
