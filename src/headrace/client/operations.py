"""Running a dbt project's macro on its own."""

from headrace.client.arguments import Values, as_request
from headrace.client.base import ClientBase
from headrace.core.errors import ProjectError
from headrace.core.results import RunResult
from headrace.pipeline.lake_info import RefLike
from headrace.runner.run import run


def run_operation(
    self: ClientBase,
    macro: str,
    arguments: Values | str = None,
    *,
    branch: RefLike = None,
    parameters: Values = None,
    dry_run: bool = False,
) -> RunResult:
    """Call a macro. The tables that it changes are audited, and published in one commit.

    `arguments` is a mapping, or one written as YAML.
    """
    if isinstance(arguments, str):
        from headrace.project.formats.dbt.settings.documents import parse_yaml

        arguments = parse_yaml(arguments, "--args")
    if not all(isinstance(name, str) for name in arguments or ()):
        raise ProjectError("An argument's name must be text. Put it in quotes.")
    request = as_request(
        self,
        parameters=parameters,
        branch=branch,
        command="operation",
        operation=macro,
        arguments=dict(arguments or {}),
        dry_run=dry_run,
    )
    return run(self._workspace, request)
