"""A build, called as Bauplan's client calls it."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Unpack

from msgspec import Struct

from headrace.client.compatible import Service, Switch, is_on, refuse_others
from headrace.client.pipeline import Pipeline
from headrace.client.values import NamespaceLike, RefLike, name_of
from headrace.client.workspace import PathLike
from headrace.core.results import BuildError, Event, Printed, RunResult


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


class Jobs(Pipeline):
    def run(
        self,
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
        """Build any project into this client's lake. A run that fails is told by its state."""
        refuse_others(service)
        logs = []

        def listen(event: Event) -> None:
            if isinstance(event, Printed):
                logs.append(LogLine(event.id, event.line))
            self._listener(event)

        config, builder = self._config(), copy.copy(self)
        builder.project_dir = Path(project_dir).resolve() if project_dir else self.project_dir
        builder._named_lake, builder._listener = self._lake_address(config), listen
        builder._fixed_checkout = self._checkout(config)
        try:
            result = builder.build(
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
