"""Shell completion of names in the lake. It never fails, prints or keeps the shell waiting."""

import re
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from headrace.cli.invocation import Invocation

if TYPE_CHECKING:
    from headrace.client import Client

Completer = Callable[[click.Context, click.Parameter, str], list[str]]

_PATIENCE_SECONDS = 3  # A catalog on another machine may not answer.
_PLAIN = re.compile(r"[\w./-]+")  # Bash puts a name on the line unquoted.


def _completer(names: Callable[["Client", dict[str, Any]], Iterable[str]]) -> Completer:
    def complete(context: click.Context, _: click.Parameter, start: str) -> list[str]:
        found: list[str] = []

        def look() -> None:
            with suppress(Exception):
                client = context.ensure_object(Invocation).client(lambda _: None)
                found.extend(list(names(client, context.params)))

        thread = threading.Thread(target=look, daemon=True)
        thread.start()
        thread.join(_PATIENCE_SECONDS)
        return [name for name in found if name.startswith(start) and _PLAIN.fullmatch(name)]

    return complete


def _tables(client: "Client", given: dict[str, Any]) -> Iterable[str]:
    return (table.fqn for table in client.get_tables(given.get("ref") or given.get("branch")))


branches = _completer(lambda client, _: (each.name for each in client.get_branches()))
tags = _completer(lambda client, _: (each.name for each in client.get_tags()))
refs = _completer(lambda client, _: (r.name for r in (*client.get_branches(), *client.get_tags())))
tables = _completer(_tables)
namespaces = _completer(lambda client, _: (each.name for each in client.get_namespaces()))
runs = _completer(lambda client, _: (each.id for each in client.get_runs(limit=20)))
parameters = _completer(lambda client, _: (each.name for each in client.get_parameters()))
