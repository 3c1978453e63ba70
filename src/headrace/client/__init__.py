"""The Python API. Everything that a user can do is here."""

from headrace.client.checks import Checks
from headrace.client.commits import Commits
from headrace.client.compiling import Compiling
from headrace.client.diffs import Diffs
from headrace.client.imports import Imports
from headrace.client.jobs import Jobs
from headrace.client.lakes import Lakes
from headrace.client.merges import Merges
from headrace.client.namespaces import Namespaces
from headrace.client.overview import Overviews
from headrace.client.parameters import Parameters
from headrace.client.refs import Refs
from headrace.client.run_records import RunRecords
from headrace.client.samples import Samples
from headrace.client.scaffold import Scaffold
from headrace.client.states import Standing
from headrace.client.tables import Tables
from headrace.client.upkeep import Upkeep
from headrace.model.csv_options import CsvOptions

__all__ = ["Client", "CsvOptions"]


class Client(
    Scaffold,
    Compiling,
    Jobs,
    Checks,
    Overviews,
    Standing,
    Samples,
    Parameters,
    Imports,
    Diffs,
    Tables,
    Namespaces,
    Refs,
    Commits,
    Merges,
    RunRecords,
    Upkeep,
    Lakes,
):
    """A project and its lake.

    Each call reads them afresh, so one client can be shared between threads. Every error that it
    raises is a `HeadraceError`. Where a ref or a branch is None, it is the current branch.
    """
