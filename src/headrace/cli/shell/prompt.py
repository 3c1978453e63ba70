"""The prompt: editing over several lines, history and completion."""

import os
import time
from contextlib import suppress
from pathlib import Path

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import ThreadedCompleter
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from pygments.lexers.sql import SqlLexer  # type: ignore[import-untyped]

from headrace.cli.display.output import print_problems
from headrace.cli.shell.completer import SqlCompleter
from headrace.cli.shell.interpreter import Interpreter, is_complete
from headrace.core.errors import HeadraceError
from headrace.core.results import INTERRUPTED


def converse(interpreter: Interpreter) -> None:
    """Until Ctrl-D or `.quit`. Neither an error nor Ctrl-C ends it."""
    completer = SqlCompleter(interpreter)
    session: PromptSession[str] = PromptSession(
        history=_history(),
        completer=ThreadedCompleter(completer),
        complete_while_typing=False,
        lexer=PygmentsLexer(SqlLexer),
        multiline=True,
        prompt_continuation=lambda width, *_: "... ".rjust(width),
        key_bindings=_keys(),
    )
    click.echo("End a query with ; and press Tab to complete. `.help` lists the commands.")
    while not interpreter.has_quit:
        try:
            text = session.prompt(f"{interpreter.label}> ")
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        began = time.perf_counter()
        try:
            interpreter.perform(text)
        except HeadraceError as error:
            print_problems(error.problems)
        except KeyboardInterrupt:
            print_problems([INTERRUPTED])
        else:
            if text.rstrip().endswith(";"):
                click.secho(f"({time.perf_counter() - began:.2f} s)", dim=True, err=True)
        completer.forget()


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=Condition(_is_ready) & ~is_searching)
    def run(event: KeyPressEvent) -> None:
        event.current_buffer.validate_and_handle()

    return keys


def _is_ready() -> bool:
    return is_complete(get_app().current_buffer.text)


def _history() -> History:
    """A file that only the user can read. If it cannot be written, history lasts for this shell."""
    with suppress(OSError, RuntimeError):
        state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()
        path = state / "headrace" / "shell_history"
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
        return FileHistory(path)
    return InMemoryHistory()
