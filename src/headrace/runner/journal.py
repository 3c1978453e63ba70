"""Writing a run's log to the lake while it goes on, so that other processes can follow it."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

from msgspec.structs import replace

from headrace.core.errors import HeadraceError
from headrace.core.results import (
    CheckResult,
    Event,
    NodeResult,
    Notice,
    Printed,
    RunResult,
    Started,
)
from headrace.core.secrets.masking import in_all_text
from headrace.lake.format.objects import Text
from headrace.lake.format.records import JournalEntry, RunRecord, RunReport
from headrace.lake.run_records import record_end
from headrace.lake.store import Store
from headrace.lake.versioning.commits import author, timestamp
from headrace.lake.versioning.ref_names import MAIN
from headrace.pipeline.code import Script, SqlCode
from headrace.pipeline.request import RunRequest
from headrace.planner.definitions import Definitions
from headrace.planner.plan import Plan

_SECONDS_BETWEEN_PAGES = 0.5
#: The most characters of one node's output that are kept.
_MAX_OUTPUT = 1_000_000


class Journal:
    """A listener. It writes twice a second, so that even a killed run can be resumed."""

    def __init__(
        self, plan: Plan, store: Store, request: RunRequest, mask: Callable[[str], str]
    ) -> None:
        config = plan.project.config
        self._hide = partial(in_all_text, mask)
        parameters = {
            name: "***" if mask(str(value)) != str(value) else self._hide(value)
            for name, value in plan.project.parameters.items()
        }
        self._run = RunRecord(
            request.run_id,
            "running",
            request.command,
            config.name,
            config.target,
            request.branch or MAIN,
            author(),
            timestamp(),
            parameters,
        )
        self._plan, self._store, self._mask = plan, store, mask
        self._began = time.monotonic()
        self._entries: list[JournalEntry] = []
        self._printed: Counter[str] = Counter()
        self._started: set[str] = set()
        self._pages = 0
        self._ended = threading.Event()
        self._writer = threading.Thread(target=self._write_pages, daemon=True)
        store.record("run", request.run_id, self._run)

    def __call__(self, event: Event) -> None:
        match event:
            case Started():
                self._started.add(event.id)
                self._note(event.id, "started", "")
            case Printed() if (room := _MAX_OUTPUT - self._printed[event.id]) > 0:
                self._printed[event.id] += len(event.line) + 1
                cut = (
                    " [The rest of its output is not kept.]" if len(event.line) + 1 >= room else ""
                )
                self._note(event.id, "printed", event.line[:room] + cut)
            case Notice():
                self._note("", "printed", event.message)
            case NodeResult() if event.status != "reused":
                self._note(event.id, event.status, event.error or event.reason)
            case CheckResult() if event.status != "passed" or event.id in self._started:
                self._note(event.id, event.status, event.message or "")

    def finish(self, result: RunResult, tables: str, plan: Plan) -> None:
        """Record how the run ended, with the plan that it came to follow. The caller flushes."""
        self.__exit__()
        self._record_page()
        code = {key: self._store.add(Text(self._mask(text))) for key, text in self._code().items()}
        hide = self._hide
        kept = replace(
            result,
            nodes=tuple(
                replace(n, reason=hide(n.reason), error=hide(n.error), metadata=hide(n.metadata))
                for n in result.nodes
            ),
            checks=tuple(
                replace(c, message=hide(c.message), metadata=hide(c.metadata))
                for c in result.checks
            ),
            problems=tuple(replace(p, message=hide(p.message)) for p in result.problems),
        )
        results: list[NodeResult | CheckResult] = [*result.nodes, *result.checks]
        failed = [each.id for each in results if each.status == "failed"]
        definitions = Definitions(plan).under(failed) if failed else {}
        record_end(self._store, self._run, RunReport(kept, code, definitions), tables)

    def _code(self) -> dict[str, str]:
        """The code of each node that ran, as written: variables are not filled in."""
        plan = self._plan
        written = {node.table: node.code for node in plan.project.nodes} if self._started else {}
        codes: dict[str, object] = {
            node.id: written.get(table) for table, node in plan.graph.nodes.items()
        }
        codes |= {action.id: action.script for action in plan.graph.actions.values()}
        found = {}
        for key in self._started:
            if isinstance(code := codes.get(key), SqlCode):
                found[key] = code.text.text.strip()
            elif isinstance(code, Script):
                found[key] = code.sources[code.place.path]
        return found

    def _note(self, key: str, event: str, text: str) -> None:
        seconds = round(time.monotonic() - self._began, 4)
        self._entries.append(JournalEntry(seconds, key, event, self._hide(text)))

    def _record_page(self) -> None:
        if page := self._entries[:]:
            del self._entries[: len(page)]
            self._store.record("journal", f"{self._run.id} {self._pages:08}", page)
            self._pages += 1

    def _write_pages(self) -> None:
        while not self._ended.wait(_SECONDS_BETWEEN_PAGES):
            self._record_page()
            with suppress(HeadraceError):  # It is tried again, and reported at the run's end.
                self._store.flush()

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._writer.join()
