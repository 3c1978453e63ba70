"""What running one node gave."""

from typing import NamedTuple

from headrace.core.errors import Problem
from headrace.core.results import Extent
from headrace.core.splits import Split
from headrace.core.volatility import Volatility
from headrace.lake.format.objects import Ledger, Result
from headrace.sql.reasons import RunWhole


class Materialized(NamedTuple):
    result: Result
    #: What running the code showed that rules out reuse.
    volatility: list[Volatility]
    #: A digest of the packages that made it, if they are not those of the plan.
    packages: str | None = None
    #: The change that an update in part made, or what kept the model from one.
    extent: Extent | RunWhole | None = None
    #: A row-wise model's calls. Its `code` is for the caller to fill in.
    ledger: Ledger | None = None
    #: Why a row-wise function failed after some rows. Only its ledger is then of use.
    failure: tuple[Problem, ...] = ()
    #: On a cluster, how its work was split, or what kept it on one node.
    split: Split | RunWhole | None = None
