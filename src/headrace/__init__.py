"""Build tables from typed SQL and Python on a lake versioned like git."""

from importlib import import_module

TYPE_CHECKING = False  # Importing `typing` for this would slow every start.
if TYPE_CHECKING:
    from headrace.client import Client as Client
    from headrace.client.commits import CommitInfo as CommitInfo
    from headrace.client.compiling import Compiled as Compiled
    from headrace.client.imports import ImportState as ImportState
    from headrace.client.jobs import LogLine as LogLine
    from headrace.client.jobs import RunState as RunState
    from headrace.client.merges import Merged as Merged
    from headrace.client.parameters import ParameterInfo as ParameterInfo
    from headrace.client.pipeline import PlannedCheck as PlannedCheck
    from headrace.client.pipeline import PlannedNode as PlannedNode
    from headrace.client.pipeline import PlanSummary as PlanSummary
    from headrace.client.run_records import RunDetails as RunDetails
    from headrace.client.upkeep import Compacted as Compacted
    from headrace.client.values import ColumnInfo as ColumnInfo
    from headrace.client.values import Namespace as Namespace
    from headrace.client.values import Ref as Ref
    from headrace.client.values import TableInfo as TableInfo
    from headrace.compiler.lineage import Link as Link
    from headrace.compiler.lineage import Trace as Trace
    from headrace.core.errors import Cancelled as Cancelled
    from headrace.core.errors import ClusterError as ClusterError
    from headrace.core.errors import ConflictError as ConflictError
    from headrace.core.errors import DataError as DataError
    from headrace.core.errors import ExistsError as ExistsError
    from headrace.core.errors import HeadraceError as HeadraceError
    from headrace.core.errors import LakeError as LakeError
    from headrace.core.errors import ModelError as ModelError
    from headrace.core.errors import NotFoundError as NotFoundError
    from headrace.core.errors import Place as Place
    from headrace.core.errors import Problem as Problem
    from headrace.core.errors import ProjectError as ProjectError
    from headrace.core.results import BuildError as BuildError
    from headrace.core.results import CheckResult as CheckResult
    from headrace.core.results import Event as Event
    from headrace.core.results import ImportProgress as ImportProgress
    from headrace.core.results import Listener as Listener
    from headrace.core.results import NodeResult as NodeResult
    from headrace.core.results import Notice as Notice
    from headrace.core.results import Preview as Preview
    from headrace.core.results import Printed as Printed
    from headrace.core.results import RunResult as RunResult
    from headrace.core.results import RunStarted as RunStarted
    from headrace.core.results import Started as Started
    from headrace.core.results import VerifyProgress as VerifyProgress
    from headrace.lake.maintenance.copy import Copied as Copied
    from headrace.lake.maintenance.gc import Collected as Collected
    from headrace.lake.run_records import JournalEntry as JournalEntry
    from headrace.lake.run_records import RunRecord as RunRecord
    from headrace.model.csv_options import CsvOptions as CsvOptions
    from headrace.model.differences import ColumnChange as ColumnChange
    from headrace.model.differences import Difference as Difference
    from headrace.model.differences import RowChanges as RowChanges
    from headrace.model.differences import TableChange as TableChange
    from headrace.model.imports import Imported as Imported
    from headrace.model.schema import Column as Column
    from headrace.sdk import *  # noqa: F403

__version__ = "0.2.0"

_MODULES = (
    *("assets", "checks", "factories", "functions", "loaders", "refs", "retries"),
    *("standard_expectations", "tasks"),
)
#: The same names again, by module, for when the program runs.
_EXPORTS = {
    "client": ("Client",),
    "client.commits": ("CommitInfo",),
    "client.compiling": ("Compiled",),
    "client.imports": ("ImportState",),
    "model.imports": ("Imported",),
    "client.jobs": ("LogLine", "RunState"),
    "client.merges": ("Merged",),
    "client.parameters": ("ParameterInfo",),
    "client.pipeline": ("PlannedCheck", "PlannedNode", "PlanSummary"),
    "client.run_records": ("RunDetails",),
    "client.upkeep": ("Compacted",),
    "client.values": ("ColumnInfo", "Namespace", "Ref", "TableInfo"),
    "compiler.lineage": ("Link", "Trace"),
    "model.csv_options": ("CsvOptions",),
    "model.differences": ("ColumnChange", "Difference", "RowChanges", "TableChange"),
    "core.errors": (
        *("Cancelled", "ClusterError", "ConflictError", "DataError"),
        *("ExistsError", "HeadraceError", "LakeError", "ModelError"),
        *("NotFoundError", "Place", "Problem", "ProjectError"),
    ),
    "core.results": (
        *("BuildError", "CheckResult", "Event", "ImportProgress"),
        *("Listener", "NodeResult", "Notice", "Preview"),
        *("Printed", "RunResult", "RunStarted", "Started", "VerifyProgress"),
    ),
    "model.schema": ("Column",),
    "lake.maintenance.copy": ("Copied",),
    "lake.maintenance.gc": ("Collected",),
    "lake.run_records": ("JournalEntry", "RunRecord"),
}
_HOMES = {name: f"headrace.{module}" for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> object:
    """Load each name on first use: a worker has none of the client's libraries."""
    if name in _MODULES:
        return import_module(f"headrace.{name}")
    home = import_module(_HOMES.get(name, "headrace.sdk"))
    if name in _HOMES or name in (*home.__all__, "__all__"):
        return getattr(home, name)
    raise AttributeError(f"module 'headrace' has no attribute {name!r}")
