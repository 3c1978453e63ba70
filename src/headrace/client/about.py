"""Who and what is running, in the shape of Bauplan's `info`."""

import platform

from msgspec import Struct

import headrace
from headrace.client.base import ClientBase
from headrace.lake.versioning.commits import author


class UserInfo(Struct, frozen=True):
    """The author of this client's commits: `HEADRACE_AUTHOR`, else the name of the login."""

    username: str
    full_name: str


class RunnerNodeInfo(Struct, frozen=True):
    hostname: str


class InfoState(Struct, frozen=True):
    client_version: str
    user: UserInfo
    #: This machine.
    runners: list[RunnerNodeInfo]
    #: There are no accounts.
    organization: None = None


def info(self: ClientBase) -> InfoState:
    """Headrace's version, the user and the machine. It needs no project and no lake."""
    name = author()
    return InfoState(headrace.__version__, UserInfo(name, name), [RunnerNodeInfo(platform.node())])
