"""`Client.run`: a build, with the arguments and the result of Bauplan's client."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Unpack

from msgspec import Struct
from msgspec.structs import replace

from headrace.client.base import ClientBase
from headrace.client.compatible import Service, Switch, is_on, refuse_others
from headrace.client.pipeline import build
from headrace.core.results import BuildError, Event, Printed, RunResult
from headrace.pipeline.lake_info import NamespaceLike, RefLike, name_of
from headrace.workspace.workspace import PathLike


class LogLine(Struct, frozen=True):
    node: str
    message: str


class RunState(Struct, frozen=True):
    job_id: str
    job_status: Literal["SUCCESS", "FAILED"]
    error: str | None
    #: In seconds.
    duration: float
    user_logs: list[LogLine]
    #: What `build` gives.
    result: RunResult


def run(
    self: ClientBase,
    project_dir: PathLike | None = None,
    *,
    ref: RefLike = None,
    namespace: NamespaceLike = None,
    parameters: Mapping[str, object] | None = None,
    cache: Switch = True,
    dry_run: bool | None = None,
    strict: Switch = True,
    client_timeout: float | None = None,
    **service: Unpack[Service],
) -> RunState:
    """Build any project into this client's lake. A failure gives a FAILED state, not an error."""
    refuse_others(service)
    logs = []

    def listen(event: Event) -> None:
        if isinstance(event, Printed):
            logs.append(LogLine(event.id, event.line))
        self._workspace.listener(event)

    own, builder = self._workspace, copy.copy(self)
    config = own.config()
    builder._workspace = replace(
        own,
        project_dir=Path(project_dir).resolve() if project_dir else own.project_dir,
        named_lake=own.lake_address(config),
        listener=listen,
        borrowed_branch=own.current_branch(config),
    )
    try:
        result = build(
            builder,
            branch=ref,
            namespace=None if namespace is None else name_of(namespace),
            parameters={k: v for k, v in (parameters or {}).items() if v is not None},
            cache=is_on("cache", cache),
            dry_run=bool(dry_run),
            strict=is_on("strict", strict),
            timeout=client_timeout,
        )
    except BuildError as error:
        result = error.result
    return RunState(
        result.run_id,
        "SUCCESS" if result.status == "success" else "FAILED",
        "\n".join(result.errors) or None,
        result.seconds,
        logs,
        result,
    )
