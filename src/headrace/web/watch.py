"""Recompiling the project in the background when it changes, so that no request has to wait."""

import logging
import os
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headrace.client import Client
from headrace.client.inspecting import CheckState, Overview, States
from headrace.core.errors import Cancelled, HeadraceError, Problem, error_count

_SECONDS_BETWEEN_POLLS = 0.3
_THREAD = "headrace-watch"


class _Inputs(NamedTuple):
    """All that a `ProjectView` depends on. It is refreshed when one of these changes."""

    #: None where there is no project.
    files: str | None
    commit: str | None
    ended_run: str | None


class ProjectView(Struct, frozen=True):
    """What the page shows of the project. `is_settled` is False while it is being refreshed."""

    #: From the last successful compile, and kept while the project has errors. Before the first, it
    #: has only the nodes.
    overview: Overview | None = None
    #: Its nodes and edges as JSON, without columns.
    graph: bytes = b"null"
    problems: tuple[Problem, ...] = ()
    states: States = States()
    is_settled: bool = False
    has_project: bool = True
    version: str = ""


class ProjectWatcher:
    """Watches the project on one branch. It polls only while requests ask for its view."""

    def __init__(self, client: Client, parameters: dict[str, str], branch: str) -> None:
        self._client, self._parameters, self._branch = client, parameters, branch
        self._view = ProjectView()
        self._inputs: _Inputs | None = None
        self._busy = threading.Lock()
        self._next_poll = 0.0

    def view(self) -> ProjectView:
        if time.monotonic() >= self._next_poll and self._busy.acquire(blocking=False):
            threading.Thread(target=self._poll, name=_THREAD, daemon=True).start()
        return self._view

    def _poll(self) -> None:
        began, pause = time.monotonic(), _SECONDS_BETWEEN_POLLS
        try:
            inputs = self._read_inputs()
            pause = max(pause, min(5, 5 * (time.monotonic() - began)))
            if inputs != self._inputs:
                before, self._inputs = self._inputs, inputs
                self._refresh(inputs, before)
        except Cancelled:  # The server is stopping.
            pass
        except HeadraceError as error:
            self._fail(error.problems)
            if not any(problem.place for problem in error.problems):
                self._inputs, pause = None, 5  # No file is at fault, so try again.
        except Exception as error:
            logging.getLogger(__name__).exception("Compiling failed.")
            self._fail((Problem(f"Headrace itself failed ({type(error).__name__})."),))
        finally:
            self._next_poll = time.monotonic() + pause
            self._busy.release()

    def _read_inputs(self) -> _Inputs:
        client, files = self._client, self._client.project_stamp()
        try:
            commit = client.get_branch(self._branch).hash
            runs = client.get_runs(branch=self._branch)
        except HeadraceError:  # There is no lake yet, or compiling will say what is wrong.
            return _Inputs(files, None, None)
        ended = [run.id for run in runs if run.status != "running"]
        return _Inputs(files, commit, f"{len(ended)} {ended[:1]}")

    def _refresh(self, inputs: _Inputs, before: _Inputs | None) -> None:
        if not inputs.files:
            self._publish(ProjectView(is_settled=True, has_project=False))
            return
        if not self._view.has_project:
            self._publish(ProjectView())
        is_first = not (self._view.overview and self._view.overview.has_edges)
        if is_first or not before or (before.files, before.commit) != (inputs.files, inputs.commit):
            self._publish(replace(self._view, is_settled=False))
            for overview in self._client.overviews(
                parameters=self._parameters, branch=self._branch, drafts=is_first
            ):
                self._show(overview)
        view = self._view
        if view.overview and not error_count(view.problems):
            states = self._states(view.overview)
            self._publish(replace(view, states=states, is_settled=True))

    def _show(self, overview: Overview) -> None:
        problems = overview.problems if overview.has_edges else self._view.problems
        self._publish(
            replace(
                self._view,
                overview=overview,
                graph=msgspec.json.encode(overview.outline()),
                problems=problems,
            )
        )

    def _fail(self, problems: tuple[Problem, ...]) -> None:
        if problems != self._view.problems or not self._view.is_settled:
            states = States(checks=self._last_checks())
            self._publish(replace(self._view, problems=problems, states=states, is_settled=True))

    def _last_checks(self) -> dict[str, CheckState]:
        """How the checks last ended, which an error in the project does not change."""
        checks, overview = self._view.states.checks, self._view.overview
        if overview and overview.has_edges and not checks:
            with suppress(HeadraceError):
                return self._states(overview).checks
        return checks

    def _states(self, overview: Overview) -> States:
        return self._client.get_states(overview, parameters=self._parameters, branch=self._branch)

    def _publish(self, view: ProjectView) -> None:
        self._view = replace(view, version=os.urandom(6).hex())


def is_watching() -> bool:
    """Whether a compile is under way, which needs time to clean up before the server exits."""
    return any(thread.name == _THREAD for thread in threading.enumerate())
