"""The options that all commands share, and how a command prints its result or its errors."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

import click

if TYPE_CHECKING:
    from headrace.client import Client
    from headrace.core.errors import Problem
    from headrace.core.results import Listener

Command = Callable[..., None]

_FOLDER = click.Path(readable=False)  # So that the shell completes it. The client checks it.
_SHARED: dict[str, dict[str, Any]] = {
    "--project-dir": {
        "metavar": "DIR",
        "type": _FOLDER,
        "help": "The project's folder, if not the current one.",
    },
    "--lake": {
        "metavar": "ADDRESS",
        "type": _FOLDER,
        "help": "A folder or postgresql://..., if not .headrace.",
    },
    "--target": {"metavar": "NAME", "help": "A target of the project file."},
    "--profiles-dir": {"metavar": "DIR", "type": _FOLDER, "help": "Where dbt's profiles.yml is."},
    "--param": {"metavar": "NAME=VALUE", "multiple": True, "help": "A parameter's value."},
    "--vars": {"metavar": "YAML", "help": "Values over those of the project's variables."},
    "--json": {"is_flag": True, "help": "Print the result as JSON."},
    "--debug": {"is_flag": True, "help": "Show Headrace's own traceback on an error."},
}
_SHORT = {"--target": ("-t",)}


class Invocation:
    """One call of `headrace`: its shared options, given before or after the command's name."""

    def __init__(self) -> None:
        self.given: dict[str, Any] = {}
        self._project: Client | None = None

    @property
    def json(self) -> bool:
        return "--json" in self.given

    @property
    def parameters(self) -> dict[str, str]:
        pairs = [pair.partition("=") for pair in self.given.get("--param", ())]
        return {name: value for name, _, value in pairs}

    @property
    def variables(self) -> dict[str, Any]:
        values = _json_or_yaml(self.given["--vars"]) if "--vars" in self.given else {}
        if isinstance(values, dict) and all(isinstance(name, str) for name in values):
            return values
        raise click.UsageError("--vars takes a YAML or JSON object, such as '{region: eu}'.")

    def client(self, listener: "Listener | None" = None, folder: str | None = None) -> "Client":
        from headrace.cli.display.progress import PlainProgress
        from headrace.client import Client

        return Client(
            folder or self.given.get("--project-dir"),
            lake=self.given.get("--lake"),
            target=self.given.get("--target"),
            variables=self.variables,
            defer_to=self.given.get("--defer-to"),
            defer_sources_to=self.given.get("--defer-sources-to"),
            listener=listener or PlainProgress(),
            profiles_dir=self.given.get("--profiles-dir"),
            threads=self.given.get("--threads"),
            indirect_selection=self.given.get("--indirect-selection"),
        )

    def in_project(self, listener: "Listener | None" = None) -> "Client":
        """The client, after changing to the project's folder, where DuckDB then finds files."""
        client = self._project = self.client(listener)
        with suppress(OSError):  # The client says what is wrong with the folder.
            os.chdir(client.project_dir)
        return client

    def show(self, value: object, text: Callable[[], str]) -> None:
        """Print a result: the value as JSON, or the text."""
        from headrace.cli.display.output import print_json

        if self.json:
            print_json(value)
        else:
            click.echo(text())

    def shows_empty_list(self) -> bool:
        """If the project has no lake yet, print an empty list and return True."""
        if is_empty := self.client().awaits_lake():
            click.echo(
                "Nothing is here yet. `headrace build` or `import` makes the lake.", err=True
            )
            click.echo("[]\n" if self.json else "", nl=False)
        return is_empty

    def print_confirmation(self, problems: "Sequence[Problem]") -> None:
        """Print this command again with the `--discard` options that it needs, without secrets."""
        import shlex

        from headrace.core.discards import DiscardRefusal
        from headrace.core.secrets.credentials import without_passwords

        if not (tables := [each.table for each in problems if isinstance(each, DiscardRefusal)]):
            return
        words = ["headrace", *sys.argv[1:], *(w for table in tables for w in ("--discard", table))]
        for each in self._project.get_parameters() if self._project else ():
            if each.type == "secret" and (value := self.parameters.get(each.name)):
                words = [word.replace(f"{each.name}={value}", f"{each.name}=...") for word in words]
        click.echo(f"To confirm: {shlex.join(map(without_passwords, words))}", err=True)

    def fail(self, *problems: "Problem") -> NoReturn:
        from headrace.cli.display.output import print_json, print_problems

        print_problems(problems)
        self.print_confirmation(problems)
        if self.json:
            print_json({"status": "failed", "problems": problems})
        sys.exit(1)


def _json_or_yaml(text: str) -> object:
    """None if it is neither. JSON comes first, as YAML reads a number like 1e3 as text."""
    import json

    with suppress(ValueError, RecursionError):
        return json.loads(text)
    import yaml

    with suppress(yaml.YAMLError, ValueError, RecursionError):
        return yaml.safe_load(text)
    return None


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    given, name = context.ensure_object(Invocation).given, option.opts[0]
    if isinstance(value, tuple) and value:
        if not all(pair.find("=") > 0 for pair in value):  # Not quoted: it may be a secret.
            raise click.UsageError(f"Write {name} NAME=VALUE.")
        given[name] = (*given.get(name, ()), *value)
    elif value == "":  # As from a shell variable that is not set.
        raise click.UsageError(f"{name} is empty.")
    elif value:
        given[name] = value


def client_option(name: str, **settings: Any) -> Callable[[Command], Command]:
    """An option whose value goes to the `Invocation`, and not to the command's function."""
    names = (name, *_SHORT.get(name, ()))
    return click.option(*names, expose_value=False, callback=_remember, **settings)


def shared_options(*without: str) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for name, settings in reversed(_SHARED.items()):
            if name not in without:
                command = client_option(name, **settings)(command)
        return command

    return decorate


def command_body(*without: str) -> Callable[[Command], Command]:
    """Give a command the shared options and the invocation, and end its errors with exit code 1."""

    def decorate(function: Command) -> Command:
        @shared_options(*without)
        @click.pass_obj
        @functools.wraps(function)
        def body(invocation: Invocation, /, **arguments: object) -> None:
            for name in without:
                if name in invocation.given:
                    raise click.UsageError(f"{name} means nothing to this command.")
            try:
                function(invocation, **arguments)
            except (click.ClickException, BrokenPipeError):
                raise
            except (Exception, KeyboardInterrupt) as error:
                if "--debug" in invocation.given:
                    raise
                invocation.fail(*_problems(error))

        return body

    return decorate


def _problems(error: BaseException) -> "tuple[Problem, ...]":
    from headrace.core.errors import HeadraceError, Problem
    from headrace.core.results import INTERRUPTED

    if isinstance(error, HeadraceError):
        return error.problems
    if isinstance(error, KeyboardInterrupt):
        return (INTERRUPTED,)
    if isinstance(error, OSError) and error.filename:
        return (Problem(f"{error.filename}: {error.strerror}."),)
    fault = f"{type(error).__name__}: {error}"
    return (Problem(f"Headrace itself failed ({fault}). Run again with --debug, and report it."),)
