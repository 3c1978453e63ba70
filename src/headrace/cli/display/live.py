"""The live display of a run on a terminal."""

import threading
import time
from queue import SimpleQueue
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from headrace.cli.display.debugger import prompt
from headrace.cli.display.output import short_name
from headrace.cli.display.progress import line_for
from headrace.core.results import CheckResult, Event, NodeResult, Paused, RunStarted, Started

_SECONDS_PER_FRAME = 0.1


class LiveProgress:
    """A bar for the run and a row for each running node, under the log.

    Events only note what happened. A thread draws, so that hundreds of them a second cost little.
    """

    def __init__(self) -> None:
        self._live = Live(
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._spinner = Spinner("dots", style="cyan")
        self._lines: SimpleQueue[str] = SimpleQueue()
        self._running: dict[str, float] = {}
        self._done = 0
        self._total: int | None = None
        self._finished, self._drawing = threading.Event(), threading.Lock()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __call__(self, event: Event) -> None:
        if line := line_for(event):
            self._lines.put(line)
        if isinstance(event, RunStarted):
            self._total = event.nodes + event.checks
        elif isinstance(event, Started):
            self._running[event.id] = time.monotonic()
        elif isinstance(event, NodeResult | CheckResult):
            self._running.pop(event.id, None)
            self._done += 1
        elif isinstance(event, Paused):
            with self._drawing:
                self._live.stop()  # For the rest of the run, as it would draw over the debugger.
                self._print_lines()
                prompt(event)

    def _paint(self) -> None:
        while not self._finished.wait(_SECONDS_PER_FRAME):
            with self._drawing:
                has_printed = self._print_lines()
                if self._live.is_started:
                    self._live.update(self._frame(), refresh=not has_printed)

    def _print_lines(self) -> bool:
        lines = [self._lines.get() for _ in range(self._lines.qsize())]
        if lines:
            self._live.console.print(Text.from_ansi("\n".join(lines)), soft_wrap=True)
        return bool(lines)

    def _frame(self) -> Table:
        table = Table.grid(padding=(0, 1))
        for key, began in self._running.copy().items():
            elapsed = Text(f"{time.monotonic() - began:.1f} s", style="dim")
            table.add_row(self._spinner, Text(short_name(key)), elapsed)
        progress = "Planning" if self._total is None else f"{self._done} of {self._total} done"
        table.add_row("", progress, ProgressBar(self._total, self._done, width=24))
        return table

    def __enter__(self) -> Self:
        self._live.start()
        self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._painter.join()
        self._live.stop()
        self._print_lines()
