"""One export: choose the tables, open the destination, and bring it up to the commit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from headrace.compiler.export_selection import select_tables
from headrace.core.errors import ProjectError, listed
from headrace.core.names import TableName
from headrace.export.sync import Sync
from headrace.export.writer import ExportContext, Writer, open_writer
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import NameResolver
from headrace.pipeline.exports import DeclaredExport, Destination, Exported
from headrace.pipeline.graph import Graph
from headrace.pipeline.lake_info import RefLike
from headrace.project.settings.exports import destination_of
from headrace.query.session import QuerySession
from headrace.workspace.open_lake import OpenLake
from headrace.workspace.workspace import Workspace


class Exporter:
    """`graph` spares compiling the project. `replace` allows overwriting what others made."""

    def __init__(
        self,
        workspace: Workspace,
        opened: OpenLake,
        graph: Graph | None = None,
        replace: bool = False,
    ) -> None:
        self._workspace, self._opened, self._replace = workspace, opened, replace
        self._graph: Callable[[], Graph] = (lambda: graph) if graph else cache(self._compile)

    def export(
        self, select: Sequence[str], exclude: Sequence[str], destination: Destination, ref: RefLike
    ) -> Exported:
        names = self._opened.names(ref)
        stored, missing = self._tables(select, exclude, names.snapshot)
        named = {text.lower() for text in select}
        if lacking := [t for t in missing if not stored or named & {t.key, t.name.lower()}]:
            raise ProjectError(
                f"{self._opened.ref(ref)} has no table for {listed(lacking)}. Build it first, "
                "and make an ephemeral model a table or a view."
            )
        if not stored:
            raise ProjectError("The selectors leave no table to export.")
        with self._writing(destination, names) as (context, writer):
            return Sync(context, writer, names.snapshot, None).run(stored)

    def export_declared(self, export: DeclaredExport) -> Exported:
        """Export main as it is now. Models that have no table yet are left out."""
        config = self._opened.config
        destination = destination_of(export, config)
        while True:
            names = self._opened.names(MAIN)
            stored, _ = self._tables(export.select, export.exclude, names.snapshot)
            with self._writing(destination, names) as (context, writer):
                # While this one waited for its turn, another may have exported a later commit.
                if self._opened.snapshot(MAIN).id == names.snapshot.id:
                    owner = f"{config.identity}/{export.name}"
                    return Sync(context, writer, names.snapshot, owner).run(stored)

    def _tables(
        self, select: Sequence[str], exclude: Sequence[str], snapshot: Snapshot
    ) -> tuple[list[TableName], list[TableName]]:
        """Those selected that the commit has, as it spells them, and those that it lacks."""
        tables = select_tables(select, exclude, self._opened.namespace, snapshot, self._graph)
        entries = {table: snapshot.entry(table) for table in tables}
        stored = [entry.name for entry in entries.values() if entry]
        return stored, [table for table, entry in entries.items() if not entry]

    def _compile(self) -> Graph:
        from headrace.compiler.summary import compile_graph

        if not self._opened.config.file:
            return Graph({}, ())
        return compile_graph(self._workspace, self._workspace.settings)

    @contextmanager
    def _writing(
        self, destination: Destination, names: NameResolver
    ) -> Iterator[tuple[ExportContext, Writer]]:
        workspace, (config, lake, *_) = self._workspace, self._opened
        place = destination.address
        if isinstance(place, Path) and place.is_relative_to(str(lake.address)):
            raise ProjectError(f"{destination} is within the lake. Export to another place.")
        with (
            QuerySession(workspace, config, lake, names, config.namespace) as queries,
            queries.connect() as session,
        ):
            context = ExportContext(
                destination, session, config.namespace, self._replace, workspace.notify
            )
            with open_writer(context) as writer:
                yield context, writer
