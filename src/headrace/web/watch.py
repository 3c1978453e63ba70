"""Keeping the compiled project and its states up to date, without making a request wait."""

import logging
import os
import threading
import time
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headrace.client import Client
from headrace.client.overview import Overview
from headrace.client.states import States
from headrace.core.errors import HeadraceError, Problem, error_count

_SECONDS_BETWEEN_LOOKS = 0.3
_THREAD = "headrace-watch"
_DRAWN = ("id", "kind", "name", "language", "materialization_type")


class Stamp(NamedTuple):
    """All that a picture depends on."""

    #: None where there is no project.
    files: str | None
    commit: str | None
    ended_run: str | None


class Picture(Struct, frozen=True):
    #: The last that compiled. It is kept while the project has errors.
    #: Until one has, it is that of the nodes alone.
    overview: Overview | None = None
    #: Its nodes and edges as JSON, without columns.
    graph: bytes = b"null"
    problems: tuple[Problem, ...] = ()
    states: States = States()
    is_settled: bool = False
    has_project: bool = True
    version: str = ""


class Watch:
    """The project on one branch. It looks for changes only while someone asks for its picture."""

    def __init__(self, client: Client, parameters: dict[str, str], branch: str) -> None:
        self._client, self._parameters, self._branch = client, parameters, branch
        self._picture = Picture()
        self._stamp: Stamp | None = None
        self._busy = threading.Lock()
        self._next_look = 0.0

    def picture(self) -> Picture:
        if time.monotonic() >= self._next_look and self._busy.acquire(blocking=False):
            threading.Thread(target=self._look, name=_THREAD, daemon=True).start()
        return self._picture

    def _look(self) -> None:
        began, rest = time.monotonic(), _SECONDS_BETWEEN_LOOKS
        try:
            stamp = self._read_stamp()
            rest = max(rest, min(5, 5 * (time.monotonic() - began)))
            if stamp != self._stamp:
                before, self._stamp = self._stamp, stamp
                self._redraw(stamp, before)
        except HeadraceError as error:
            self._fail(error.problems)
            if not any(problem.place for problem in error.problems):
                self._stamp, rest = None, 5  # No file is to blame, so it may pass by itself.
        except Exception as error:
            logging.getLogger(__name__).exception("Compiling failed.")
            self._fail((Problem(f"Headrace itself failed ({type(error).__name__})."),))
        finally:
            self._next_look = time.monotonic() + rest
            self._busy.release()

    def _read_stamp(self) -> Stamp:
        client, files = self._client, self._client.project_stamp()
        try:
            commit = client.get_branch(self._branch).hash
            runs = client.get_runs(branch=self._branch)
        except HeadraceError:  # There is no lake yet, or compiling will say what is wrong.
            return Stamp(files, None, None)
        ended = [run.id for run in runs if run.status != "running"]
        return Stamp(files, commit, f"{len(ended)} {ended[:1]}")

    def _redraw(self, stamp: Stamp, before: Stamp | None) -> None:
        if not stamp.files:
            self._publish(Picture(is_settled=True, has_project=False))
            return
        if not self._picture.has_project:
            self._publish(Picture())
        is_first = not (self._picture.overview and self._picture.overview.has_edges)
        if is_first or not before or (before.files, before.commit) != (stamp.files, stamp.commit):
            self._publish(replace(self._picture, is_settled=False))
            for overview in self._client.overviews(
                parameters=self._parameters, branch=self._branch, drafts=is_first
            ):
                self._show(overview)
        picture = self._picture
        if picture.overview and not error_count(picture.problems):
            states = self._client.get_states(
                picture.overview, parameters=self._parameters, branch=self._branch
            )
            self._publish(replace(picture, states=states, is_settled=True))

    def _show(self, overview: Overview) -> None:
        problems = overview.problems if overview.has_edges else self._picture.problems
        self._publish(
            replace(self._picture, overview=overview, graph=_graph(overview), problems=problems)
        )

    def _fail(self, problems: tuple[Problem, ...]) -> None:
        if problems != self._picture.problems or not self._picture.is_settled:
            self._publish(
                replace(self._picture, problems=problems, states=States(), is_settled=True)
            )

    def _publish(self, picture: Picture) -> None:
        self._picture = replace(picture, version=os.urandom(6).hex())


def wait_for_watches(seconds: float) -> None:
    """Give what is compiling a chance to clear up after itself."""
    for thread in threading.enumerate():
        if thread.name == _THREAD:
            thread.join(seconds)


def _graph(overview: Overview) -> bytes:
    nodes = overview.nodes.values()
    edges = [(edge["from_id"], edge["to_id"], False) for edge in overview.dag["edges"]]
    edges += [(read, node["id"], True) for node in nodes for read in node.get("reads", ())]
    return msgspec.json.encode(
        {
            "nodes": [{key: node[key] for key in _DRAWN if key in node} for node in nodes],
            "edges": edges if overview.has_edges else None,
        }
    )
