"""Finding out whether a check holds."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from headrace.checks.audits import Violation, query_of, violation
from headrace.checks.freshness import age_of, last_change
from headrace.checks.samples import too_few_samples
from headrace.core.errors import DataError
from headrace.core.names import TableName
from headrace.core.results import Preview
from headrace.core.volatility import Volatility
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.increments.state import Passed
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Audit, Check, Freshness, SameRows, Test
from headrace.pipeline.env_vars import resolved
from headrace.runner.outputs import Outputs
from headrace.runner.python_calls import PythonCaller
from headrace.workers.calls import FailedAssertion

#: Runs a test, and gives its failures and why another run might end otherwise.
RunTest = Callable[[Test], tuple[list[str], list[Volatility]]]


class Verdict(NamedTuple):
    status: Literal["passed", "warned", "failed"]
    finding: str | None = None
    volatility: tuple[Volatility, ...] = ()
    rows: Preview | None = None


class Checker:
    def __init__(
        self,
        session: Session,
        outputs: Outputs,
        functions: PythonCaller,
        strict: bool,
        base: Snapshot | None = None,
        run_test: RunTest | None = None,
    ) -> None:
        """Only freshness checks need `base`, and only unit tests need `run_test`."""
        self._base, self._session, self._tables = base, session, outputs.tables
        self._functions, self._run_test, self._strict = functions, run_test, strict
        self._outputs = outputs

    def verdict(
        self, check: Check, on_line: Callable[[str], None], passed: Passed | None = None
    ) -> Verdict:
        """`passed` spares an audit the rows that it has passed on before."""
        session, outputs = self._session, self._outputs
        if isinstance(check, Audit):
            if passed:
                from headrace.increments.audits import still_holds

                query = query_of(check)
                if still_holds(session, check, query, passed, outputs.definition, outputs.changes):
                    return Verdict("passed")
            if not (found := self._audit(check)):
                return _verdict(too_few_samples(session, check), blocks=False)
            return _verdict(found.message, check.severity == "error")._replace(rows=found.rows)
        if isinstance(check, SameRows):
            from headrace.checks.comparisons import difference

            actual, expected = self._rows(check.actual), self._rows(check.expected)
            return _verdict(
                difference(
                    session, check.name, actual, expected, check.tolerance, check.all_columns
                )
            )
        if isinstance(check, Freshness):
            return self._freshness(check)
        if isinstance(check, Test):
            assert self._run_test
            failures, volatility = self._run_test(check)
            finding = "\n".join([f"Test {check.name} failed.", *failures])
            return _verdict(finding if failures else None)._replace(volatility=tuple(volatility))
        try:
            reply = self._functions.call(check.code, on_line)
        except FailedAssertion as error:
            if check.severity == "error":
                raise
            return Verdict("warned", f"Expectation {check.name} failed: {error}")
        finding = f"Expectation {check.name} returned False."
        blocks = self._strict and check.severity == "error"
        return _verdict(None if reply["value"] else finding, blocks)._replace(
            volatility=tuple(reply["volatility"])
        )

    def _rows(self, name: TableName) -> Rows:
        table = self._tables[name]
        view = table.view if isinstance(table, TableVersion) else None
        if view and not (view.reads or view.inlined or view.selects or view.dynamic):
            return Rows(self._session.open(resolved(view)), table.columns)  # It needs no view.
        return self._session.scan(table)

    def _audit(self, audit: Audit) -> Violation | None:
        try:
            return violation(
                self._session, audit, self._tables[audit.table] if audit.table else None
            )
        except QueryError as error:
            if not audit.code:
                raise
            raise DataError(error.problem(audit.code.text)) from error

    def _freshness(self, check: Freshness) -> Verdict:
        if check.code:
            newest = self._session.open(check.code.compiled)
        else:
            source = check.table and self._tables[check.table]
            assert isinstance(source, TableVersion) and source.view and self._base
            [origin] = source.view.reads
            newest = last_change(self._base, origin)
        return Verdict(*age_of(self._session, check, newest))


def _verdict(finding: str | None, blocks: bool = True) -> Verdict:
    return Verdict("failed" if blocks else "warned", finding) if finding else Verdict("passed")
