# The public names. `__init__.py` reads this file too, so keep each `as` import on one line.

from headrace.client import Client as Client
from headrace.client.imports import ImportState as ImportState
from headrace.client.jobs import LogLine as LogLine
from headrace.client.jobs import RunState as RunState
from headrace.client.parameters import ParameterInfo as ParameterInfo
from headrace.client.run_records import RunDetails as RunDetails
from headrace.compiler.lineage import Link as Link
from headrace.compiler.lineage import Trace as Trace
from headrace.compiler.summary import Compiled as Compiled
from headrace.core.errors import Cancelled as Cancelled
from headrace.core.errors import ClusterError as ClusterError
from headrace.core.errors import ConflictError as ConflictError
from headrace.core.errors import DataError as DataError
from headrace.core.errors import ExistsError as ExistsError
from headrace.core.errors import ExportError as ExportError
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
from headrace.lake.format.records import JournalEntry as JournalEntry
from headrace.lake.format.records import RunRecord as RunRecord
from headrace.lake.maintenance.copy import Copied as Copied
from headrace.lake.maintenance.gc import Collected as Collected
from headrace.lake.versioning.log import CommitInfo as CommitInfo
from headrace.lake.versioning.merge_command import Merged as Merged
from headrace.pipeline.csv_options import CsvOptions as CsvOptions
from headrace.pipeline.differences import ColumnChange as ColumnChange
from headrace.pipeline.differences import Difference as Difference
from headrace.pipeline.differences import RowChanges as RowChanges
from headrace.pipeline.differences import TableChange as TableChange
from headrace.pipeline.exports import Exported as Exported
from headrace.pipeline.exports import ExportedTable as ExportedTable
from headrace.pipeline.imports import Imported as Imported
from headrace.pipeline.lake_info import ColumnInfo as ColumnInfo
from headrace.pipeline.lake_info import Namespace as Namespace
from headrace.pipeline.lake_info import Ref as Ref
from headrace.pipeline.lake_info import TableInfo as TableInfo
from headrace.pipeline.schema import Column as Column
from headrace.planner.summary import PlannedCheck as PlannedCheck
from headrace.planner.summary import PlannedNode as PlannedNode
from headrace.planner.summary import PlanSummary as PlanSummary
from headrace.query.diff_report import AffectedTable as AffectedTable
from headrace.query.diff_report import DiffReport as DiffReport
from headrace.query.diff_report import LastBuild as LastBuild
from headrace.runner.compaction import Compacted as Compacted
from headrace.sdk import *  # noqa: F403

__version__: str

def __getattr__(name: str) -> object: ...
