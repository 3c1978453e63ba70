"""Seeing the files that native code opens, through Linux's seccomp_unotify(2).

A job asks the kernel to pause each of its system calls that names a path. Its parent notes the
path and lets the call go on unchanged. This only observes, and is no sandbox.
"""

import ctypes
import fcntl
import mmap
import os
import re
import socket
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from typing import NamedTuple

from headrace.core.volatility import Cause
from headrace.workers.child.tracking.file_log import FileLog


class _Call(Enum):
    OPEN = auto()
    STATUS = auto()
    OPEN_AT = auto()
    OPEN_AT_2 = auto()
    STATUS_AT = auto()
    CONNECT = auto()


class _Machine(NamedTuple):
    audit_arch: int
    seccomp: int
    calls: dict[int, _Call]


_NEWER = {437: _Call.OPEN_AT_2, 439: _Call.STATUS_AT}
_MACHINE = {
    "x86_64": _Machine(
        0xC000003E,
        317,
        {2: _Call.OPEN, 257: _Call.OPEN_AT, 42: _Call.CONNECT, **_NEWER}
        | dict.fromkeys((4, 6, 21, 89), _Call.STATUS)
        | dict.fromkeys((262, 267, 269, 332), _Call.STATUS_AT),
    ),
    "aarch64": _Machine(
        0xC00000B7,
        277,
        {56: _Call.OPEN_AT, 203: _Call.CONNECT, **_NEWER}
        | dict.fromkeys((48, 78, 79, 291), _Call.STATUS_AT),
    ),
}.get(os.uname().machine)
#: Before Linux 5.5, a paused call cannot go on.
_RELEASE = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" and _RELEASE >= (5, 5) else None

_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_NO_NEW_PRIVILEGES, _SET_FILTER, _SPECULATION_AND_LISTENER = 38, 1, 4 | 8
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_SET_FLAGS, _WAKE_UP_IN_STEP = 0x40082104, 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_CURRENT_FOLDER, _PATH_MAX = -100, 4096
#: The C library asks these local services for the names of users.
_NAME_SERVICES = (b"/nscd/", b"/userdb/", b"/sss/")

#: The id of a thread whose calls are ignored just now. Forked processes share it.
_muted = memoryview(mmap.mmap(-1, 8)).cast("q")


@contextmanager
def muted() -> Iterator[None]:
    thread = threading.get_native_id()
    is_nested, _muted[0] = _muted[0] == thread, thread
    try:
        yield
    finally:
        _muted[0] = thread if is_nested else 0


def report_own_calls() -> int | None:
    """The descriptor on which this process's calls now wait. None where that cannot be done."""
    if not _LIBC or not _MACHINE:
        return None
    _muted[0], count = 0, len(_MACHINE.calls)
    steps = [
        (_LOAD, 0, 0, 4),
        (_JUMP_IF_EQUAL, 0, count + 1, _MACHINE.audit_arch),
        (_LOAD, 0, 0, 0),
        *((_JUMP_IF_EQUAL, count - i, 0, number) for i, number in enumerate(_MACHINE.calls)),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _NOTIFY),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    _LIBC.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    arguments = map(ctypes.c_long, (_MACHINE.seccomp, _SET_FILTER, _SPECULATION_AND_LISTENER))
    listener: int = _LIBC.syscall(*arguments, program)
    return listener if listener >= 0 else None


class Listener:
    """Runs in the worker, and notes the calls of the job that it forked."""

    def __init__(self, descriptor: int, log: FileLog) -> None:
        self.descriptor, self.log = descriptor, log
        self.causes: set[Cause] = set()
        with suppress(OSError):  # Since Linux 6.6, the two sides can take turns on one processor.
            fcntl.ioctl(descriptor, _SET_FLAGS, _WAKE_UP_IN_STEP)

    def serve(self) -> None:
        """Note one waiting call, and let it go on."""
        notification = bytearray(_NOTIFICATION.size)
        with suppress(FileNotFoundError, InterruptedError):  # A signal has ended the call.
            fcntl.ioctl(self.descriptor, _RECEIVE, notification)
            key, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
            try:
                if _MACHINE and thread != _muted[0]:
                    self._note(thread, _MACHINE.calls[number], arguments)
            except (OSError, OverflowError):
                self.causes.add(Cause.NATIVE_FILES)  # Which file it was is unknown.
            fcntl.ioctl(self.descriptor, _SEND, _RESPONSE.pack(key, 0, 0, _CONTINUE))

    def _note(self, thread: int, call: _Call, arguments: list[int]) -> None:
        if call in (_Call.OPEN, _Call.STATUS):
            arguments = [_CURRENT_FOLDER, *arguments]
        folder, address, flags = arguments[:3]
        if not address:
            return
        data = _memory(thread, address)
        if call is _Call.CONNECT:
            is_local = int.from_bytes(data[:2], sys.byteorder) == socket.AF_UNIX
            if not (is_local and any(name in data[:flags] for name in _NAME_SERVICES)):
                self.causes.add(Cause.NETWORK)
            return
        if not (path := os.fsdecode(data.partition(b"\0")[0])):
            return  # It asks about a file that is already open.
        if not os.path.isabs(path):
            folder = ctypes.c_int(folder).value
            link = "cwd" if folder == _CURRENT_FOLDER else f"fd/{folder}"
            path = os.path.join(os.readlink(f"/proc/{thread}/{link}"), path)
        if call in (_Call.STATUS, _Call.STATUS_AT):
            self.log.touched("status", path)
        else:
            if call is _Call.OPEN_AT_2:
                flags = int.from_bytes(_memory(thread, flags)[:8], sys.byteorder)
            self.log.opened(path, flags)


def _memory(thread: int, address: int) -> bytes:
    descriptor = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, _PATH_MAX, address)
    finally:
        os.close(descriptor)
