"""Telling the user how to install an extra.

The command names the extra's packages, never Headrace: on a package index that name is not ours,
and the folder, wheel or repository that it was installed from may have changed or gone.
"""

import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from headrace.core.errors import LakeError


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports of a lake's back end, so that a missing library names its extra."""
    try:
        yield
    except ImportError as error:
        raise LakeError(missing_extra(extra, purpose)) from error


def missing_extra(extra: str, purpose: str) -> str:
    """The message for something that needs an extra which is not installed."""
    from importlib.metadata import distribution

    installed = distribution("headrace")
    packages = [
        requirement.partition(";")[0].strip()
        for requirement in installed.requires or ()
        if re.search(rf"""extra == ['"]{extra}['"]""", requirement)
    ]
    installer = (installed.read_text("INSTALLER") or "").strip()
    command = shlex.join([*_install_command(installer), *packages])
    return f'{purpose} needs the extra "{extra}". Run `{command}`.'


def _install_command(installer: str) -> list[str]:
    """What adds packages to the running environment, whether or not it is the active one."""
    environment = Path(sys.prefix)
    if (environment / "pipx_metadata.json").exists():
        return ["pipx", "inject", environment.name]
    if installer == "pip" and find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    uv = ["uv"] if shutil.which("uv") else [sys.executable, "-m", "uv"]  # Headrace depends on it.
    return [*uv, "pip", "install", "--python", sys.executable]
