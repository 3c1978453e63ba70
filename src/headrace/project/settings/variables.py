"""Variables, and `${...}` in the values of options."""

import os
import re
from collections.abc import Mapping
from copy import copy
from typing import Any

from headrace.core.errors import Place, Problem, ProjectError, did_you_mean
from headrace.core.secrets.masking import in_all_text
from headrace.pipeline import placeholders
from headrace.project.syntax.options import Call, Options

_PLACEHOLDER = re.compile(r"\$\{([^{}]*)\}|(?<!@)@@(ENV:\w+)")
#: These hold SQL, which has `@@name` instead, or values that are taken as they are written.
_VERBATIM_KEYS = ("expression", "query", "filter", "constants", "enums", "pre_hooks", "post_hooks")
#: These are only stored and shown, so they keep the names of environment variables.
_SHOWN_KEYS = ("description", "meta", "row_diff_tolerances")
#: These go into SQL or other options, which put in the values of environment variables.
_DEFERRED_KEYS = ("vars", "audits", "overwrite_filter")
#: A source's address, whose environment variables need to be set only when it is loaded.
_ADDRESS_KEYS = ("from", "source_uri")
#: These name things in the lake, in an audit too.
_NAME_KEYS = re.compile(r"name|alias|table|column|severity|run_scope|(\w+_)?(schema|database)")


class Variables:
    def __init__(self, values: Mapping[str, Any]) -> None:
        #: With a placeholder for each environment variable.
        self.values = dict(values)
        #: The environment variables that were read, by name. No record may keep their values.
        self.from_environment: dict[str, str] = {}
        #: The values of environment variables that were put into options, except into names.
        self.in_options: set[str] = set()
        #: The environment variables that `coalesce` looked for, whether they were set or not.
        self.sought: set[str] = set()
        #: What `CTX:name` stands for.
        self.context: dict[str, str] = {}

    def with_context(self, context: Mapping[str, str]) -> "Variables":
        """A view with more context. What it reads from the environment is noted here too."""
        view = copy(self)
        view.context = {**self.context, **context}
        return view

    @property
    def for_python(self) -> dict[str, Any]:
        """The variables, with the values of environment variables."""
        return dict(in_all_text(placeholders.with_values, self.values))

    def text(self, name: str) -> str:
        """The value of `name` or `ENV:NAME`, with a placeholder for each environment variable."""
        if name.startswith("ENV:"):
            self.from_environment[name[4:]] = placeholders.value_of(name[4:])
            return placeholders.placeholder(name[4:])
        if name.startswith("CTX:"):
            if name[4:] not in self.context:
                known = ", ".join(self.context) or "nothing"
                raise ProjectError(f'"{name}" is not known here. CTX has {known}.')
            return self.context[name[4:]]
        if not re.fullmatch(r"\w+", name):
            raise ProjectError(f'Headrace does not support "{name}". Use a variable or ENV:NAME.')
        if name not in self.values:
            hint = did_you_mean(name, self.values, "Set it under [vars], or with --vars.")
            raise ProjectError(f'There is no variable "{name}".{hint}')
        value = self.values[name]
        if isinstance(value, list | dict):
            raise ProjectError(f'Variable "{name}" is not one value. Read it in a Python macro.')
        return spelling(value) or ""

    def _is_set(self, name: str) -> bool:
        if name.startswith("ENV:"):
            self.sought.add(name[4:])
            return name[4:] in os.environ
        return name.startswith("CTX:") or name in self.values

    def _unread(self, name: str) -> str:
        return placeholders.placeholder(name[4:]) if name.startswith("ENV:") else self.text(name)

    def filled(self, options: Options, problems: list[Problem], within: str = "") -> Options:
        """The options with each `${...}` in their text replaced. `within` is their parent key."""
        filled = Options(options.place)
        for key, value in options.items():
            place = options.places[key]
            if within == "vars" or key not in _VERBATIM_KEYS:
                is_column = within == "columns" and isinstance(value, Options) and key != "meta"
                ruling = "" if is_column else _ruling_key(within, key)
                value = self.fill(value, place, problems, ruling)
            filled.put(key, value, place)
        return filled

    def fill(self, value: Any, place: Place, problems: list[Problem], key: str = "") -> Any:
        """Replace each `${...}`. By `key`, an environment variable gives its value or its name."""
        if isinstance(value, Options):
            return self.filled(value, problems, key)
        if isinstance(value, Call):
            return Call(value.name, self.filled(value.options, problems, key))
        if isinstance(value, list):
            return [self.fill(item, place, problems, key) for item in value]
        if not isinstance(value, str) or not _PLACEHOLDER.search(value):
            return value

        def replacement(match: re.Match[str]) -> str:
            written = match[2] or match[1].strip()
            if written == "CTX:run.id":
                return _run_id(key)
            if written.endswith(")"):
                from headrace.project.settings.expressions import evaluated

                return evaluated(written, self.text, self._is_set)
            return self._unread(written) if key in _ADDRESS_KEYS else self.text(written)

        try:
            text = _PLACEHOLDER.sub(replacement, value)
        except ProjectError as error:
            problems += error.at(place)
            return value
        if key in (*_DEFERRED_KEYS, *_ADDRESS_KEYS):
            return text
        if key in _SHOWN_KEYS:
            return placeholders.with_names(text)
        if _NAME_KEYS.fullmatch(key):
            return placeholders.as_name(text)
        self.in_options.update(map(placeholders.value_of, placeholders.PLACEHOLDER.findall(text)))
        return placeholders.with_values(text)


def _run_id(key: str) -> str:
    """A compile cannot know it, and what is stored must not change with each run."""
    if key == "config":
        return placeholders.RUN_ID
    if key in _SHOWN_KEYS:
        return "${CTX:run.id}"
    raise ProjectError(
        "CTX:run.id differs in each run. Only a description, meta, a hook and the config of a "
        "materialization can have it."
    )


def _ruling_key(outer: str, key: str) -> str:
    """The key whose rule holds for an option that lies within another."""
    if outer == "audits":
        return key if key in _SHOWN_KEYS or _NAME_KEYS.fullmatch(key) else outer
    return outer if outer in ("vars", "config", *_SHOWN_KEYS) else key


def resolved_option(value: Any) -> Any:
    """A stored option with the values of the environment variables that it names."""
    return in_all_text(
        lambda text: re.sub(r"\$\{ENV:(\w+)\}", lambda m: placeholders.value_of(m[1]), text), value
    )


def plain(value: Any) -> Any:
    """A value from a file as JSON's own types."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, int):
        return value
    return float(value) if isinstance(value, float) else str(value)


def spelling(value: object) -> str | None:
    """A single value as it was written."""
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(getattr(value, "spelling", value))
