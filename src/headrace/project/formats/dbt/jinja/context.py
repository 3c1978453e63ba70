"""Rendering with the names that every template has, those in YAML files included."""

import os
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from headrace.core.errors import Place, ProjectError
from headrace.pipeline import placeholders
from headrace.project.formats.dbt.jinja.functions import FUNCTIONS
from headrace.project.formats.dbt.jinja.templates import (
    LazyNames,
    TemplateCache,
    is_template,
    located,
)
from headrace.project.formats.dbt.settings.documents import YamlMapping

_SECRET_PREFIX = "DBT_ENV_SECRET"
_REQUIRED: Any = object()


class BaseContext:
    """A name is looked up when a template first uses it, so a context costs nothing to make."""

    #: The attributes that templates see under their own names.
    exposed: ClassVar[frozenset[str]] = frozenset({"var", "env_var"})
    #: Whether missing names and variables are forgiven.
    lenient: ClassVar[bool] = False

    def __init__(
        self,
        templates: TemplateCache,
        variables: Mapping[str, Any],
        extra: Mapping[str, Any] | None = None,
        allows_secrets: bool = False,
    ) -> None:
        self.templates = templates
        self.names = LazyNames(self.find)
        self.variables = variables
        #: The environment variables that were asked for through this context.
        self.env_vars: set[str] = set()
        self._extra = extra or {}
        self._allows_secrets = allows_secrets

    def find(self, name: str) -> Any:
        if name in self._extra:
            return self._extra[name]
        return getattr(self, name) if name in self.exposed else FUNCTIONS[name]

    def render(self, text: str, place: Place | None = None) -> str:
        return "".join(self._output(text, place, native=False)) if is_template(text) else text

    def evaluate(self, value: Any, place: Place, skip: Collection[str] = ()) -> Any:
        """A YAML value with its templates rendered, except under the keys in `skip`.

        A template that is a single expression gives that expression's value, not text.
        """
        if isinstance(value, str) and is_template(value):
            output = self._output(value, place, native=True)
            return output[0] if len(output) == 1 else "".join(map(str, output))
        if isinstance(value, list):
            return [self.evaluate(item, place, skip) for item in value]
        if not isinstance(value, dict):
            return value
        result = YamlMapping.at(value.place if isinstance(value, YamlMapping) else place)
        for key, item in value.items():
            is_skipped = str(key).removeprefix("+") in skip
            result[key] = item if is_skipped else self.evaluate(item, result.place, skip)
        return result

    @property
    def var(self) -> "VarFunction":
        return VarFunction(self)

    def env_var(self, var: str, default: Any = _REQUIRED) -> Any:
        if var.startswith(_SECRET_PREFIX) and not self._allows_secrets:
            raise ProjectError(f"{var} is a secret. Only profiles.yml and packages.yml can use it.")
        self.env_vars.add(var)
        self.templates.env_vars.add(var)
        return placeholders.value_of(var) if var in os.environ or default is _REQUIRED else default

    def _output(self, text: str, place: Place | None, native: bool) -> list[Any]:
        template = None
        try:
            template = self.templates.get(text, native=native, lenient=self.lenient)
            names: Any = self.names
            return list(template.root_render_func(template.new_context(names, shared=True)))
        except Exception as error:
            raise located(error, template, place) from None


class VarFunction:
    """`var`. A value that is a template is rendered where it is used."""

    def __init__(self, context: BaseContext) -> None:
        self._context = context

    def has_var(self, var_name: str) -> bool:
        return var_name in self._context.variables

    def __call__(self, var_name: str, default: Any = _REQUIRED) -> Any:
        if self.has_var(var_name):
            value = self._context.variables[var_name]
            return self._context.render(value, None) if isinstance(value, str) else value
        if default is _REQUIRED and not self._context.lenient:
            raise ProjectError(
                f'The variable "{var_name}" has no value. Set it under "vars" in dbt_project.yml, '
                "or with --vars."
            )
        return None if default is _REQUIRED else default
