"""A project's secrets, to keep out of what a run reports and stores."""

from collections.abc import Iterator

from headrace.core.secrets.masking import Mask
from headrace.pipeline.code import Script
from headrace.pipeline.secret_variables import token_masker, tokens
from headrace.pipeline.updates import Custom
from headrace.project.project import Project
from headrace.project.settings.parameters import secret_variable


def masker(project: Project) -> Mask:
    """A function that hides secrets, the lake's credentials, and values from the environment."""
    return token_masker(_scripts(project), _declared(project).values())


def secrets_of(project: Project) -> dict[str, str]:
    """The project's secrets and the environment's tokens, by the variable that holds each."""
    return tokens() | _declared(project)


def _declared(project: Project) -> dict[str, str]:
    declared = project.config.parameters
    return {
        secret_variable(name): str(value)
        for name, value in project.parameters.items()
        if declared[name].type == "secret"
    }


def _scripts(project: Project) -> Iterator[Script]:
    yield from project.actions
    for node in project.nodes:
        custom = node.update.script if isinstance(node.update, Custom) else None
        found = (node.code, custom, node.routine and node.routine.python)
        yield from (each for each in found if isinstance(each, Script))
    codes = (getattr(check, "code", None) for check in project.checks)
    yield from (code for code in codes if isinstance(code, Script))
