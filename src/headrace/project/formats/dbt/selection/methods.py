"""The methods of a selector, such as `tag:` and `path:`: which resources each one finds."""

import posixpath
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from headrace.core.errors import ProjectError, did_you_mean, listed
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.selection.syntax import Criterion
from headrace.project.formats.dbt.settings.documents import as_list

_WILDCARD = re.compile(r"[*?\[]")
_REFUSED = {
    "state": "Leave out state: selectors. A build runs only what changed.",
    "result": "Leave out result: selectors. A build reuses what a failed one built.",
    "source_status": "Leave out source_status: selectors. A build runs only what changed.",
}


def matcher(criterion: Criterion, root_package: str) -> Callable[[Resource], bool]:
    value = criterion.value
    method, *keys = (criterion.method or _implied_method(value)).split(".")
    if method in _REFUSED:
        raise ProjectError(_REFUSED[method])
    if method == "config":
        return partial(_has_option, keys, value)
    if method not in _METHODS:
        hint = did_you_mean(method, _METHODS, f"Use one of {listed(_METHODS)}.")
        raise ProjectError(f'"{method}:" is not a selector.{hint}')
    is_own = (method, value) == ("package", "this")
    return partial(_METHODS[method], root_package if is_own else value)


def _implied_method(value: str) -> str:
    if "/" in value:
        return "path"
    return "file" if value.lower().endswith((".sql", ".py", ".csv")) else "fqn"


def _has_name(pattern: str, resource: Resource) -> bool:
    """Its own name, or the start of its dotted one, with or without the package."""
    if resource.kind == "source":
        return False
    name, version = resource.name, resource.version
    own = (name, f"{name}_v{version}", f"{name}.v{version}") if version else (name,)
    dotted = (".".join(resource.fqn), ".".join(resource.fqn[1:]))
    if _WILDCARD.search(pattern):
        names = dotted if "." in pattern else (name, *dotted)
        return any(fnmatchcase(each, pattern) for each in names)
    return pattern in own or any(f"{each}.".startswith(f"{pattern}.") for each in dotted)


def _is_under(pattern: str, resource: Resource) -> bool:
    """Whether its file, the one that describes it, or a folder above the first matches."""
    wanted = posixpath.normpath(pattern).split("/")
    paths = [resource.place.path.split("/")]
    paths += (paths[0][:length] for length in range(len(paths[0])))
    paths += [resource.described_in.split("/")] if resource.described_in else []
    return wanted == ["."] or any(_globs(wanted, path) for path in paths)


def _globs(pattern: list[str], path: list[str]) -> bool:
    if pattern[:1] == ["**"]:
        return any(_globs(pattern[1:], path[start:]) for start in range(len(path) + 1))
    if not (pattern and path):
        return pattern == path
    return fnmatchcase(path[0], pattern[0]) and _globs(pattern[1:], path[1:])


def _is_in_file(pattern: str, resource: Resource) -> bool:
    name = posixpath.basename(resource.place.path)
    return fnmatchcase(name, pattern) or fnmatchcase(posixpath.splitext(name)[0], pattern)


def _is_source(pattern: str, resource: Resource) -> bool:
    """`source`, `source.table` or `package.source.table`."""
    names = [resource.package, resource.source_name or "", resource.name]
    wanted = pattern.split(".") if "." in pattern else [pattern, "*"]
    return resource.kind == "source" and _globs(wanted, names[-len(wanted) :])


def _is_named(kind: str, pattern: str, resource: Resource) -> bool:
    names = (resource.name, f"{resource.package}.{resource.name}")
    return resource.kind == kind and fnmatchcase(names["." in pattern], pattern)


def _has_option(keys: list[str], wanted: str, resource: Resource) -> bool:
    value: Any = resource.config
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return any(
        str(each).lower() == wanted.lower()
        if isinstance(each, bool) or keys == ["severity"]
        else str(each) == wanted
        for each in as_list(value)
    )


def _has_property(key: str, pattern: str, resource: Resource) -> bool:
    value = resource.properties.get(key) or resource.config.get(key)
    return any(fnmatchcase(str(each), pattern) for each in as_list(value))


def _has_tag(pattern: str, resource: Resource) -> bool:
    return any(fnmatchcase(tag, pattern) for tag in resource.config.get("tags", ()))


def _has_test_name(pattern: str, resource: Resource) -> bool:
    if resource.test:
        return fnmatchcase(resource.test.name, pattern)
    return _is_named("unit_test", pattern, resource)


def _has_test_type(wanted: str, resource: Resource) -> bool:
    if resource.kind == "test":
        return wanted in ("data", *(("generic", "schema") if resource.test else ("singular",)))
    return (resource.kind, wanted) == ("unit_test", "unit")


def _has_version(wanted: str, resource: Resource) -> bool:
    own, latest = resource.version, resource.latest_version
    if not (own and latest):
        return (resource.kind, wanted) == ("model", "none")
    try:
        is_old = float(own) < float(latest)
    except ValueError:
        is_old = own < latest
    return wanted == ("latest" if own == latest else "old" if is_old else "prerelease")


#: Besides dbt's own, Headrace's `kind:name`.
_KINDS = ("exposure", "unit_test", "model", "seed", "snapshot", "test")
_ACTIONS = ("loader", "task", "asset", "check")
_SEMANTIC_LAYER = ("metric", "semantic_model", "saved_query")
_METHODS: dict[str, Callable[[str, Resource], bool]] = {
    "fqn": _has_name,
    "tag": _has_tag,
    "path": _is_under,
    "file": _is_in_file,
    "source": _is_source,
    "package": lambda pattern, resource: fnmatchcase(resource.package, pattern),
    "resource_type": lambda kind, resource: resource.kind == kind,
    "test_name": _has_test_name,
    "test_type": _has_test_type,
    "version": _has_version,
    **{key: partial(_has_property, key) for key in ("group", "access")},
    **{kind: partial(_is_named, kind) for kind in (*_KINDS, *_ACTIONS, *_SEMANTIC_LAYER)},
}
