"""The `headrace` command."""

import signal
import sys

import click

import headrace
from headrace.cli import checks, data, lineage, parameters, pipeline
from headrace.cli.invocation import Invocation, shared_options


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(headrace.__version__, prog_name="headrace")
@shared_options()
def app() -> None:
    """Build tables from typed SQL and Python on a lake versioned like git.

    \b
    headrace init shop && cd shop
    headrace build
    headrace query "FROM shop_ranking"
    """


for _command in (
    *pipeline.COMMANDS,
    *checks.COMMANDS,
    lineage.lineage,
    *data.COMMANDS,
    parameters.parameter,
):
    app.add_command(_command)


def run() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # They end a run as cleanly as Ctrl-C does.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="headrace", obj=Invocation())
