"""Running checks alone. They publish nothing, and raise a BuildError if one fails."""

from headrace.client.arguments import Names, Values, as_request
from headrace.client.base import ClientBase
from headrace.core.results import RunResult
from headrace.pipeline.lake_info import RefLike
from headrace.runner.run import run


def test(
    self: ClientBase,
    *,
    select: Names = (),
    exclude: Names = (),
    branch: RefLike = None,
    parameters: Values = None,
    cache: bool = True,
) -> RunResult:
    """Run the unit tests and scenarios of the selected nodes, or those named as `test:NAME`."""
    return run(self._workspace, as_request(**locals(), command="test"))


def audit(
    self: ClientBase,
    *,
    select: Names = (),
    exclude: Names = (),
    branch: RefLike = None,
    parameters: Values = None,
    cache: bool = True,
) -> RunResult:
    """Run the audits and expectations on the tables as the branch has them."""
    return run(self._workspace, as_request(**locals(), command="audit"))


def freshness(
    self: ClientBase,
    *,
    select: Names = (),
    exclude: Names = (),
    branch: RefLike = None,
    parameters: Values = None,
) -> RunResult:
    """Tell how old each source is that declares `freshness`."""
    return run(self._workspace, as_request(**locals(), command="freshness"))


def check(
    self: ClientBase,
    *,
    select: Names = (),
    exclude: Names = (),
    branch: RefLike = None,
    parameters: Values = None,
) -> RunResult:
    """Run the Python checks on the results that tasks and assets last left."""
    return run(self._workspace, as_request(**locals(), command="check"))
