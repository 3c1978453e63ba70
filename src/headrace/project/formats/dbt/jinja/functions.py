"""The names that mean the same in every template: conversions, `modules` and `exceptions`."""

import hashlib
import importlib
import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

import yaml
from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.sandbox import safe_range

from headrace.core.errors import ProjectError
from headrace.project.formats.dbt.jinja.templates import LazyNames, Return

#: The release of dbt whose behaviour Headrace follows. Packages compare it with what they need.
DBT_VERSION = "1.11.0"

_MODULES = {
    "datetime": "date datetime time timedelta timezone tzinfo",
    "re": "",
    "pytz": "",
    "itertools": "accumulate chain combinations combinations_with_replacement compress count "
    "cycle islice permutations product repeat starmap tee zip_longest",
}


def _module(name: str) -> SimpleNamespace:
    """The listed names of a module, or else its public ones."""
    names = _MODULES[name].split()
    module = importlib.import_module(name)
    return SimpleNamespace(**{each: getattr(module, each) for each in names or module.__all__})


def _return(value: Any) -> NoReturn:
    raise Return(value)


def _fail(message: Any, *_: Any) -> NoReturn:
    raise ProjectError(str(message).strip())


def _or_default(convert: Callable[..., Any]) -> Callable[..., Any]:
    def attempt(value: Any, default: Any = None, **options: Any) -> Any:
        try:
            return convert(value, **options)
        except (ValueError, TypeError, AttributeError, yaml.YAMLError):
            return default

    return attempt


def _zip(*iterables: Any, default: Any = None) -> Any:
    try:
        return zip(*iterables, strict=False)
    except TypeError:
        return default


def _to_yaml(value: Any, sort_keys: bool = False) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=sort_keys)


class _Dumper(yaml.SafeDumper):
    """Also writes the mappings that were read from the project's files."""


_Dumper.add_multi_representer(dict, yaml.SafeDumper.represent_dict)

EXCEPTIONS = {
    "raise_compiler_error": _fail,
    "raise_database_error": _fail,
    "raise_not_implemented": _fail,
    "raise_fail_fast_error": _fail,
    "raise_dependency_error": _fail,
}

FUNCTIONS: dict[str, Any] = DEFAULT_NAMESPACE | {
    "range": safe_range,
    "return": _return,
    "modules": LazyNames(_module),
    "dbt_version": DBT_VERSION,
    "fromjson": _or_default(json.loads),
    "tojson": _or_default(json.dumps),
    "fromyaml": _or_default(yaml.safe_load),
    "toyaml": _or_default(_to_yaml),
    "set": _or_default(set),
    "set_strict": set,
    "zip": _zip,
    "zip_strict": zip,
    "local_md5": lambda text: hashlib.md5(text.encode(), usedforsecurity=False).hexdigest(),
}
