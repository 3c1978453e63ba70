"""Compiling templates once, running them, and saying where they fail."""

import hashlib
import re
from ast import literal_eval
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from traceback import walk_tb
from types import CodeType
from typing import Any

import jinja2
from jinja2.filters import do_random
from jinja2.nativetypes import NativeCodeGenerator
from jinja2.sandbox import SandboxedEnvironment

from headrace.core.errors import Cancelled, HeadraceError, Place, ProjectError
from headrace.project.formats.dbt.run import NeedsRun

_CODE_NAMES = re.compile(r"\b(?:graph|raw_code)\b")


class Return(Exception):
    """Carries the argument of `return(...)` out of a macro."""


class LazyNames(Mapping[str, Any]):
    """Names whose values are made when first asked for. `find` raises KeyError for no name."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        self._find = find
        self._found: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def update(self, values: Mapping[str, Any]) -> None:
        """Macros keep values in `context` for the rest of a rendering."""
        self._found.update(values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def __bool__(self) -> bool:
        return True


class _Unknown(jinja2.ChainableUndefined):
    """While references are collected no query runs, so anything may be asked of a missing value."""

    # Jinja looks for these on whatever it calls.
    unsafe_callable = alters_data = jinja_pass_arg = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


class TemplateCache:
    """Compiles each distinct text once, and keeps the result in a folder for later commands."""

    def __init__(self, cache: Path | None = None) -> None:
        #: The names of the environment variables that any template has asked for.
        self.env_vars: set[str] = set()
        self._cache = cache
        self._environments: dict[tuple[bool, bool], jinja2.Environment] = {}
        self._code: dict[tuple[str, bool], CodeType] = {}
        self._templates: dict[tuple[str, bool, bool], jinja2.Template] = {}

    @property
    def may_read_code(self) -> bool:
        """Whether any template that has run may have looked at the text of a model."""
        return any(_CODE_NAMES.search(text) for text, _ in self._code)

    def get(self, text: str, *, native: bool = False, lenient: bool = False) -> jinja2.Template:
        """A `native` template yields values, not text. A `lenient` one forgives missing names."""
        if (key := (text, native, lenient)) not in self._templates:
            if (native, lenient) not in self._environments:
                self._environments[native, lenient] = _environment(native, lenient)
            environment = self._environments[native, lenient]
            if (text, native) not in self._code:
                self._code[text, native] = self._compile(environment, text, native)
            self._templates[key] = jinja2.Template.from_code(
                environment, self._code[text, native], {}
            )
        return self._templates[key]

    def _compile(self, environment: jinja2.Environment, text: str, native: bool) -> CodeType:
        if self._cache is None:
            return environment.compile(text)
        store = jinja2.FileSystemBytecodeCache(str(self._cache))
        name = hashlib.sha256(f"{jinja2.__version__} {native} {text}".encode()).hexdigest()
        bucket = store.get_bucket(environment, name, None, text)
        if bucket.code is None:
            bucket.code = environment.compile(text)
            with suppress(OSError):  # A cache that cannot be written only costs time.
                self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
                store.set_bucket(bucket)
        return bucket.code


def located(error: Exception, template: jinja2.Template | None, start: Place | None) -> Exception:
    """What to raise for an error in a template that starts at `start` (None for a built-in one).

    The error points at the innermost line that users wrote, and lists the calls that led there.
    """
    if start is None or isinstance(error, Return | NeedsRun | Cancelled):
        return error
    line = error.lineno if isinstance(error, jinja2.TemplateSyntaxError) and not template else 1
    for frame, number in walk_tb(error.__traceback__):
        if template is not None and frame.f_globals is template.root_render_func.__globals__:
            line = template.get_corresponding_lineno(number)
    place = Place(start.path, start.line + line - 1)
    if isinstance(error, HeadraceError):
        first = error.problems[0]
        if first.place is None:
            return ProjectError(*error.at(place))
        if first.place == place or f"from {place}." in first.message:
            return error
        return ProjectError(f"{first.message} Called from {place}.", place=first.place)
    if isinstance(error, RecursionError):
        return ProjectError("This nests too deeply, or calls itself without end.", place=place)
    reason = error.message if isinstance(error, jinja2.TemplateError) else error
    return ProjectError(f"This template fails: {str(reason).rstrip('.')}.", place=place)


def _environment(native: bool, lenient: bool) -> jinja2.Environment:
    environment = SandboxedEnvironment(
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        undefined=_Unknown if lenient else jinja2.Undefined,
    )
    if native:
        environment.code_generator_class = NativeCodeGenerator
    conversions: dict[str, Callable[[Any], Any]] = {
        "as_text": str,
        "as_native": _native,
        "as_bool": _bool,
        "as_number": _number,
    }
    for name, convert in conversions.items():
        # In SQL these filters change nothing, as in dbt.
        environment.filters[name] = _unfolded(convert if native else lambda value: value)
    environment.filters["is_list"] = lambda value: isinstance(value, list)
    environment.filters["random"] = _random
    return environment


@jinja2.pass_context
def _random(scope: Any, items: Any) -> Any:
    scope.resolve("invocation_id")  # Each run draws anew, so ahead of one this raises NeedsRun.
    return do_random(scope, items)


def _unfolded(convert: Callable[[Any], Any]) -> Callable[..., Any]:
    """A filter that Jinja does not apply while it compiles, which would make text of the value."""
    return jinja2.pass_context(lambda _, value: convert(value))


def _native(value: Any) -> Any:
    try:
        return literal_eval(str(value))
    except (ValueError, SyntaxError):
        return value


def _bool(value: Any) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ProjectError(f"as_bool needs true or false, not {value!r}.")
    return str(value).lower() == "true"


def _number(value: Any) -> Any:
    if type(number := _native(value)) not in (int, float):
        raise ProjectError(f"as_number needs a number, not {value!r}.")
    return number
