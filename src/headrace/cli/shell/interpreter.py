"""Carrying out what is typed: SQL up to a semicolon, and commands that begin with a dot."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from headrace.cli.display.output import grid, print_json
from headrace.cli.display.rows import TABLE_ROWS, print_query, rows_text
from headrace.cli.invocation import Invocation
from headrace.core.errors import HeadraceError, did_you_mean
from headrace.core.sql_text import masked

if TYPE_CHECKING:
    from headrace.client import Client

#: Each command's argument, and its help.
COMMANDS = {
    ".tables": ("", "List the tables."),
    ".schema": ("TABLE", "List a table's columns."),
    ".show": ("MODEL", "A model's first rows, from the current code."),
    ".ref": ("[REF]", "Read another branch, tag or commit. Without one, the current branch."),
    ".rows": ("N", f"How many rows to print, or all. At first {TABLE_ROWS}."),
    ".help": ("", "This list."),
    ".quit": ("", "Leave, as Ctrl-D does."),
}
_ALIASES = {".exit": ".quit", "exit": ".quit", "quit": ".quit", "\\q": ".quit", "help": ".help"}
#: These match masked SQL, in which comments are blank.
_COMMAND = re.compile(r"\s*(\.[a-z]\w*[^\n]*|(?:exit|quit|\\q|help)[ ;]*$)", re.MULTILINE)
_STATEMENT = re.compile(r"\s*([^;]*;?)")


def is_complete(text: str) -> bool:
    """Whether Enter is to run it, and not to begin another line."""
    code = masked(text).strip()
    return not code or code.endswith(";") or bool(_COMMAND.fullmatch(code))


class Interpreter:
    """Each statement reads the ref and the project afresh, so it sees builds and edits."""

    def __init__(self, invocation: Invocation, ref: str | None) -> None:
        self.invocation = invocation
        self.client: Client = invocation.client()
        self.ref: str | None = None
        self.has_quit = False
        self._limit: int | None = TABLE_ROWS
        self._use(ref)

    @property
    def label(self) -> str:
        """The ref that queries read. Empty while the project file cannot be read."""
        with suppress(HeadraceError):
            return self.ref or self.client.current_branch
        return ""

    def perform(self, text: str) -> None:
        """Stops at the first error, which it raises."""
        for is_command, piece in _pieces(text):
            if self.has_quit:
                return
            if is_command:
                self._command(*piece.rstrip("; \r").split(maxsplit=1))
            elif self.invocation.json:
                print_query(self.client, piece, "json", self.ref, self.invocation.parameters)
            else:
                rows = self.client.query_to_text(
                    piece,
                    ref=self.ref,
                    limit=self._limit,
                    parameters=self.invocation.parameters,
                    expand=True,
                )
                click.echo(rows_text(rows, self._limit is None, "`.rows all` shows all."))

    def _command(self, word: str, argument: str = "") -> None:
        client, name = self.client, _ALIASES.get(word, word)
        if name not in COMMANDS:
            hint = did_you_mean(name, COMMANDS, "`.help` lists them.")
            raise HeadraceError(f"There is no command {name}.{hint}")
        if (takes := COMMANDS[name][0]) != "[REF]" and bool(takes) != bool(argument):
            raise HeadraceError(f"Write: {name} {takes}".strip())
        match name:
            case ".tables":
                tables = [] if client.awaits_lake() else client.get_tables(self.ref)
                self._list(("table",), [(table.fqn,) for table in tables])
            case ".schema":
                columns = client.get_table(argument, ref=self.ref).columns
                self._list(("column", "type"), [(each.name, each.type) for each in columns])
            case ".show":
                parameters = self.invocation.parameters
                rows = client.show(argument, limit=self._limit, ref=self.ref, parameters=parameters)
                self.invocation.show(rows, lambda: rows_text(rows, False, "`.rows N` shows more."))
            case ".ref":
                self._use(argument or None)
            case ".rows" if argument == "all" or argument.isdecimal():
                self._limit = None if argument == "all" else int(argument)
            case ".rows":
                raise HeadraceError("Write a number, as in `.rows 100`, or `.rows all`.")
            case ".help":
                lines = [(f"{key} {takes}", text) for key, (takes, text) in COMMANDS.items()]
                self._list(("command", "meaning"), lines)
            case _:
                self.has_quit = True

    def _use(self, ref: str | None) -> None:
        if ref is not None:
            self.client.query_to_text("SELECT 1", ref=ref)  # Raises if there is no such ref.
        self.ref = ref

    def _list(self, header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> None:
        if self.invocation.json:
            print_json([dict(zip(header, row, strict=True)) for row in rows])
        else:
            click.echo(grid(header, rows))


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    """Each command and statement in turn, with whether it is a command."""
    code, position = masked(text), 0
    while code[position:].strip():
        command = _COMMAND.match(code, position)
        match = command or _STATEMENT.match(code, position)
        assert match
        if match[1].strip(";"):
            yield bool(command), text[match.start(1) : match.end(1)]
        position = match.end()
