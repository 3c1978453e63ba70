"""The project file's `on_failure`: a shell command that is given the result of a failed build."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from headrace.core.errors import HeadraceError, Problem
from headrace.core.results import RunResult
from headrace.core.secrets.masking import Mask, in_all_text
from headrace.pipeline.request import RunRequest
from headrace.pipeline.secret_variables import token_masker
from headrace.project.formats import formats_by_file, project_file_in
from headrace.project.project import Project
from headrace.project.settings.config import Config
from headrace.project.settings.secrets import masker
from headrace.project.syntax.documents import read_document
from headrace.workers import SECRET_PREFIX

_SECONDS_TO_WAIT = 60
_LONGEST_TEXT = 2_000
#: The hook's environment has the run's id under this name. A build that it starts runs no hook.
_RUN_VARIABLE = "HEADRACE_FAILED_RUN"


def run_failure_hook(
    root: Path,
    result: RunResult,
    request: RunRequest,
    config: Config | None,
    project: Project | None,
) -> list[Problem]:
    """Returns a warning if the hook fails too. `config` and `project` are None if unreadable."""
    if not request.on_failure or _RUN_VARIABLE in os.environ or not (command := _command(root)):
        return []
    mask = masker(project) if project else _masker_without_project(request, config)
    name = config.name if config else root.name
    text = "\n".join([f"The build of {name} on {result.branch} failed.", *result.errors])
    facts = in_all_text(mask, msgspec.json.decode(msgspec.json.encode(result, enc_hook=str)))
    body = msgspec.json.encode({"text": mask(text)[:_LONGEST_TEXT], "project": name} | facts)
    variables = {_RUN_VARIABLE: result.run_id, "HEADRACE_FAILED_BRANCH": result.branch}
    try:
        fault = _call(command, root, body, variables)
    except (OSError, ValueError) as error:
        fault = f"could not start: {error}"
    return [Problem(f"The on_failure command {mask(fault)}", severity="warning")] if fault else []


def _command(root: Path) -> str | None:
    """It is read apart from the other settings, as a fault in one of those fails builds too."""
    try:
        file = project_file_in(root)
    except HeadraceError:
        return None
    for name in (*formats_by_file()[file].local_files, "headrace.toml", file) if file else ():
        with suppress(HeadraceError, OSError):
            if isinstance(command := read_document(root, name).get("on_failure"), str):
                return command
    return None


def _masker_without_project(request: RunRequest, config: Config | None) -> Mask:
    """A given parameter counts as a secret unless it is declared as something else."""
    declared = config.parameters if config else {}
    plain = {name for name, parameter in declared.items() if parameter.type != "secret"}
    secrets = [str(value) for name, value in request.parameters.items() if name not in plain]
    secrets += [value for name, value in os.environ.items() if name.startswith(SECRET_PREFIX)]
    return token_masker((), secrets)


def _call(command: str, folder: Path, body: bytes, variables: dict[str, str]) -> str | None:
    """What went wrong, if anything. With pipes for files, a child that it leaves would hold us."""
    with TemporaryFile() as given, TemporaryFile() as printed:
        given.write(body + b"\n")
        given.seek(0)
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=os.environ | variables,
            stdin=given,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
        try:
            code = process.wait(_SECONDS_TO_WAIT)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"was stopped. It may take {_SECONDS_TO_WAIT} seconds."
        printed.seek(0)
        output = printed.read(_LONGEST_TEXT).decode(errors="replace")
        return f"ended with code {code}. {output}".strip() if code else None
