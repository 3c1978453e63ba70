"""A declared Python version and packages."""

import re

from headrace.pipeline.environment import Environment
from headrace.project.settings.variables import spelling
from headrace.project.syntax.options import Reader

_VERSION = re.compile(r"3\.(\d+)(\.\d+)?")
_OLDEST_MINOR = 10
_PACKAGE = re.compile(r"[A-Za-z0-9][\w.\-]*(\[[\w.\-, ]+\])?", re.ASCII)
_PIN = re.compile(r"[\w.*+!]+|([<>=!~]=?=? *[\w.*+!]+ *,? *)+", re.ASCII)


def read_environment(
    reader: Reader, version_key: str, default: Environment | None = None
) -> Environment | None:
    """What is declared, on top of the project's default. None is Headrace's own environment."""
    version = spelling(reader.raw(version_key))
    if version and not ((match := _VERSION.fullmatch(version)) and int(match[1]) >= _OLDEST_MINOR):
        reader.fail(
            version_key,
            f'"{version}" is not a Python that models can run on. Write a version from '
            f'"3.{_OLDEST_MINOR}" on, in quotes.',
        )
    requirements = {_project_name(each): each for each in (default.packages if default else ())}
    pip = reader.section("pip")
    for package, value in pip.options.items():
        pin = (spelling(value) or "").strip()
        if not _PACKAGE.fullmatch(package) or not _PIN.fullmatch(pin or "*"):
            written = f'"{package}": "{pin}"'
            pip.fail(package, f'{written} is not a package and a version, as "pandas": "3.1.2" is.')
        requirements[_project_name(package)] = package + _specifier(pin)
    if not version and not requirements:
        return default
    python = version or (default.python if default else None)
    return Environment(python, tuple(sorted(requirements.values())))


def _specifier(pin: str) -> str:
    if pin in ("", "*", "latest"):
        return ""
    return pin if pin[0] in "<>=!~" else f"=={pin}"


def _project_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[\[<>=!~]", requirement)[0]).lower()
