"""Running the `headrace` command as a subprocess, with its progress in Dagster's log."""

import json
import logging
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

from headrace.integrations.dagster.dag import Entry

_SECONDS_TO_STOP = 30


@dataclass(frozen=True)
class Finished:
    returncode: int
    stdout: str
    stderr: str

    @property
    def payload(self) -> Entry:
        """The JSON object that was printed. Empty if there is none."""
        try:
            value = json.loads(self.stdout)
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}


def run(command: Sequence[str], folder: str, log: logging.Logger) -> Finished:
    """Run a command to its end. If this thread is interrupted, the command is stopped too."""
    lines = []
    # A second pipe would fill up while the first is read.
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stdout,
        subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        try:
            for line in process.stderr or ():
                lines.append(line)
                log.info(line.rstrip())
            process.wait()
        except BaseException:
            _stop(process)
            raise
        stdout.seek(0)
        return Finished(process.returncode, stdout.read(), "".join(lines))


def _stop(process: "subprocess.Popen[str]") -> None:
    process.terminate()
    try:
        process.communicate(timeout=_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()
