"""The run's side of a `ctx`: what every one knows, and how its requests are answered."""

from collections.abc import Callable, Mapping
from typing import Any

from headrace.core.errors import Cancelled, HeadraceError, ModelError, did_you_mean
from headrace.lake.versioning.ref_names import MAIN
from headrace.pipeline.request import RunRequest
from headrace.project.project import Project
from headrace.workers.child.protocol import Answer
from headrace.workers.pool import OnAsk

Answers = Mapping[str, Callable[..., Answer]]


def about_run(project: Project, request: RunRequest) -> dict[str, Any]:
    config = project.config
    return {
        "run_id": request.run_id,
        "branch": request.branch or MAIN,
        "is_dry_run": request.dry_run,
        "target": config.target,
        "vars": config.variables.for_python,
        "namespace": config.namespace,
        "providers": project.providers,
    }


def answering(project: Project, answers: Answers) -> OnAsk:
    """A request that fails raises in the user's function, which may catch that."""

    def answer(question: list[Any]) -> Answer:
        kind, *arguments = question
        try:
            return _secret(project, *arguments) if kind == "secret" else answers[kind](*arguments)
        except Cancelled:
            raise
        except HeadraceError as error:
            return Answer(error=str(error))

    return answer


def _secret(project: Project, name: str) -> Answer:
    declared = {n: p for n, p in project.config.parameters.items() if p.type == "secret"}
    if name not in declared:
        declare = f"Declare it: headrace parameter set {name} --type secret"
        raise ModelError(f'There is no secret "{name}".{did_you_mean(name, declared, declare)}')
    if name not in project.parameters:
        raise ModelError(declared[name].lacks_value())
    return Answer(value=project.parameters[name])
