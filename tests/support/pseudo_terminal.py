"""The installed command on a real terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
from contextlib import contextmanager

from tests.support.projects import COMMAND

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PATIENCE_SECONDS = 120


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor, self._unread = process, descriptor, b""

    def type(self, text):
        os.write(self._descriptor, text.encode())
        return self

    def expect(self, text):
        """Wait for the text, and give all that was printed up to it."""
        while text not in (plain := _ESCAPES.sub("", self._unread.decode(errors="ignore"))):
            assert select.select([self._descriptor], [], [], _PATIENCE_SECONDS)[0], plain
            self._unread += os.read(self._descriptor, 2**16)
        before, _, after = plain.partition(text)
        self._unread = after.encode()
        return before

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self


@contextmanager
def on_terminal(folder, *arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    variables = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([*COMMAND, *arguments], cwd=folder, env=variables, **streams)
    os.close(theirs)
    try:
        yield Terminal(process, ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
