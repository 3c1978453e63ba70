"""The audits that a model gets from the Python functions in its `audit_factories`."""

from typing import Any

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import ModelError, Place, ProjectError, did_you_mean, duplicate
from headrace.pipeline.code import Script
from headrace.project.settings.config import Config
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Call, Options, Reader
from headrace.workers.child.protocol import Request
from headrace.workers.macros import call_at_compile_time
from headrace.workers.pool import WorkerPool


class AuditFactories:
    """A factory runs once, and only if a model names it."""

    def __init__(self, config: Config, tracker: ReadTracker) -> None:
        self._config, self._tracker = config, tracker
        self._scripts: dict[str, Script] = {}
        self._answers: dict[str, list[tuple[str, dict[str, Any]]]] = {}

    def add(self, script: Script) -> None:
        if (first := self._scripts.setdefault(script.function, script)) is not script:
            message = duplicate(script.function, first.place, script.place)
            raise ProjectError(message, place=script.place)

    def cases(self, model: Reader) -> list[tuple[Place, Call]]:
        """Each audit as if it were written in the model's header."""
        place, cases = model.place("audit_factories"), []
        for name in read_names(model, "audit_factories"):
            try:
                cases += [(place, Call(a, _located(o, place))) for a, o in self._answer(name)]
            except (ProjectError, ModelError) as error:
                model.problems += error.at(place)
        return cases

    def _answer(self, name: str) -> list[tuple[str, dict[str, Any]]]:
        if name not in self._scripts:
            hint = did_you_mean(name, self._scripts, "Define it under python/.")
            raise ProjectError(f'There is no audit factory "{name}".{hint}')
        if name not in self._answers:
            request = Request(kind="macro", arguments=[], values={})
            with WorkerPool(self._config.timezone) as pool:
                self._answers[name] = call_at_compile_time(
                    pool, self._config.root, self._scripts[name], request, self._tracker
                )
        return self._answers[name]


def _located(values: dict[str, Any], place: Place) -> Options:
    options = Options(place)
    for key, value in values.items():
        options.put(key, _located(value, place) if isinstance(value, dict) else value, place)
    return options
