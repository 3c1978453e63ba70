"""Running checks alone. They publish nothing, and raise a BuildError if one fails."""

from headrace.client.compiling import Values
from headrace.client.request import Names, Request
from headrace.client.runs import Runs
from headrace.client.values import RefLike
from headrace.core.results import RunResult
from headrace.runner.options import RunOptions


class Checks(Runs):
    def test(
        self,
        *,
        select: Names = (),
        exclude: Names = (),
        branch: RefLike = None,
        parameters: Values = None,
        cache: bool = True,
    ) -> RunResult:
        """Run the unit tests and scenarios of the selected nodes, or those named as `test:NAME`."""
        return self._check(
            Request(select, exclude, parameters, cache=cache, purpose="test"), branch
        )

    def audit(
        self,
        *,
        select: Names = (),
        exclude: Names = (),
        branch: RefLike = None,
        parameters: Values = None,
        cache: bool = True,
    ) -> RunResult:
        """Run the audits and expectations on the tables as the branch has them."""
        return self._check(
            Request(select, exclude, parameters, cache=cache, purpose="audit"), branch
        )

    def freshness(
        self,
        *,
        select: Names = (),
        exclude: Names = (),
        branch: RefLike = None,
        parameters: Values = None,
    ) -> RunResult:
        """Tell how old each source is that declares `freshness`."""
        return self._check(Request(select, exclude, parameters, purpose="freshness"), branch)

    def check(
        self,
        *,
        select: Names = (),
        exclude: Names = (),
        branch: RefLike = None,
        parameters: Values = None,
    ) -> RunResult:
        """Run the Python checks on the results that tasks and assets last left."""
        return self._check(Request(select, exclude, parameters, purpose="check"), branch)

    def _check(self, request: Request, branch: RefLike) -> RunResult:
        return self._run(request, branch, RunOptions(dry_run=True, command=request.purpose))
