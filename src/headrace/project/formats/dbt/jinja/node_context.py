"""The names that a model, test, hook or macro has, whichever time it is being rendered."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from headrace.core.errors import Place, ProjectError
from headrace.project.formats.dbt.jinja.adapter import Adapter
from headrace.project.formats.dbt.jinja.context import BaseContext
from headrace.project.formats.dbt.jinja.functions import EXCEPTIONS
from headrace.project.formats.dbt.jinja.graph import node_values, relation_of
from headrace.project.formats.dbt.jinja.literal_calls import split_literal_calls
from headrace.project.formats.dbt.jinja.macros import LOCAL_NAME, JinjaMacro
from headrace.project.formats.dbt.jinja.relations import DbtColumn, DbtRelation
from headrace.project.formats.dbt.jinja.results import ResultTable
from headrace.project.formats.dbt.jinja.templates import LazyNames, Return, located
from headrace.project.formats.dbt.manifest import GenericTest, Reference, Resource
from headrace.project.formats.dbt.run import Run, TargetDatabase
from headrace.project.formats.dbt.settings.project import DbtProject

#: In a generic test's arguments, these calls need no braces around them.
_BARE_CALLS = ("ref", "source", "var", "env_var", "doc")
_FIXED_FLAGS = {
    **dict.fromkeys(("EMPTY", "STORE_FAILURES", "FAIL_FAST", "DEBUG", "WARN_ERROR"), False),
    **dict.fromkeys(("QUIET", "USE_COLORS", "SEND_ANONYMOUS_USAGE_STATS"), False),
    "INTROSPECT": True,
    "PRINTER_WIDTH": 80,
}


class NodeContext(BaseContext, ABC):
    exposed = BaseContext.exposed | {
        *("ref", "source", "config", "this", "model", "database", "schema", "target", "graph"),
        *("adapter", "api", "execute", "flags", "invocation_id", "run_started_at", "builtins"),
        *("selected_resources", "invocation_args_dict", "project_name", "context", "render"),
        *("log", "print", "exceptions", "store_result", "load_result", "pre_hooks", "post_hooks"),
    }
    api = LazyNames({"Relation": DbtRelation, "Column": DbtColumn}.__getitem__)

    def __init__(
        self, project: DbtProject, resource: Resource, extra: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(project.templates, project.variables[resource.package], extra)
        self.project = project
        self.resource = resource
        self._bound: dict[JinjaMacro, Callable[..., Any]] = {}
        self._results: dict[str, Any] = {}

    @property
    @abstractmethod
    def run(self) -> Run: ...

    @abstractmethod
    def resolve(self, reference: Reference) -> DbtRelation: ...

    @abstractmethod
    def configure(self, options: Mapping[str, Any]) -> None:
        """Take the arguments of a call of `config`."""

    @abstractmethod
    def warn(self, message: Any, node: Any = None) -> str: ...

    def find(self, name: str) -> Any:
        """Macros come first, so a project can replace even `ref`."""
        macros = self.project.macros
        if macro := macros.find(name, self.resource.package):
            return partial(self.call, macro)
        if (package := macros.packages.get(name)) is not None and name not in self.exposed:
            return LazyNames(lambda each: partial(self.call, package[each]))
        return super().find(name)

    def call(self, macro: JinjaMacro, /, *args: Any, **kwargs: Any) -> Any:
        template = None
        try:
            template = self.templates.get(macro.text, lenient=self.lenient)
            if macro not in self._bound:
                names: Any = self.names
                scope = template.new_context(names, shared=True)
                list(template.root_render_func(scope))
                self._bound[macro] = scope.vars[LOCAL_NAME]
                scope.vars[LOCAL_NAME].name = macro.name  # Jinja's errors give it.
            return self._bound[macro](*args, **kwargs)
        except Return as returned:
            return returned.args[0]
        except Exception as error:
            raise located(error, template, macro.place) from None

    def render_code(self) -> str:
        """The resource's own SQL."""
        resource = self.resource
        try:
            if resource.test:
                return self._render_test(resource.test)
            return self.render(resource.code, resource.place)
        except Return:
            raise ProjectError("Only a macro can return a value.", place=resource.place) from None

    def _output(self, text: str, place: Place | None, native: bool) -> list[Any]:
        if (pieces := split_literal_calls(text)) is None:
            return super()._output(text, place, native)
        output: list[Any] = []
        line = 0
        for piece in filter(None, pieces):
            if isinstance(piece, str):
                output.append(piece)
                line += piece.count("\n")
                continue
            try:
                value = piece.value(self.names)
            except Exception as error:
                raise located(error, None, place and Place(place.path, place.line + line)) from None
            output.append(value if native else piece.text(value))
            line += piece.breaks
        return output

    def _render_test(self, test: GenericTest) -> str:
        place = self.resource.place
        try:
            name = f"{test.namespace}.test_{test.name}" if test.namespace else f"test_{test.name}"
            macro = self.project.macros.named(name, self.resource.package)
            subject = self.evaluate(f"{{{{ {test.subject} }}}}", place)
            arguments = {
                key: self.evaluate(value if key == "column_name" else _braced(value), place)
                for key, value in test.arguments.items()
            }
            model = self.names["get_where_subquery"](subject)
            return str(self.call(macro, **{"model": model, **arguments}))
        except Exception as error:
            raise located(error, None, place) from None

    def ref(self, *names: Any, version: Any = None, v: Any = None) -> DbtRelation:
        return self.resolve(model_reference(*names, version=v if version is None else version))

    def source(self, source_name: str, table_name: str) -> DbtRelation:
        return self.resolve(Reference(str(table_name), source=str(source_name)))

    def log(self, msg: Any, info: bool = False) -> str:
        if info:
            self.run.log(str(msg))
        return ""

    def print(self, msg: Any) -> str:
        return self.log(msg, info=True)

    def store_result(self, name: str, response: Any, agate_table: ResultTable | None = None) -> str:
        table = ResultTable((), ()) if agate_table is None else agate_table
        data = [row.values() for row in table]
        self._results[name] = {"response": response, "table": table, "data": data}
        return ""

    def load_result(self, name: str) -> Any:
        return self._results.get(name)

    @cached_property
    def model(self) -> dict[str, Any]:
        return node_values(self.project, self.resource)

    @property
    def this(self) -> DbtRelation:
        return relation_of(self.project, self.resource)

    @property
    def config(self) -> "NodeConfig":
        return NodeConfig(self)

    @property
    def adapter(self) -> Adapter:
        return Adapter(self._database, self._dispatch, self.project.root.settings.section("flags"))

    @property
    def flags(self) -> LazyNames:
        of_run = {"WHICH": "command", "FULL_REFRESH": "full_refresh"}
        return LazyNames(
            lambda key: getattr(self.run, of_run[key]) if key in of_run else _FIXED_FLAGS[key]
        )

    @property
    def invocation_args_dict(self) -> dict[str, Any]:
        return {"which": self.run.command, "full_refresh": self.run.full_refresh}

    builtins = property(lambda self: LazyNames(partial(BaseContext.find, self)))
    context = property(lambda self: self.names)
    database = property(lambda self: self.resource.database)
    exceptions = property(lambda self: EXCEPTIONS | {"warn": self.warn})
    invocation_id = property(lambda self: self.run.invocation_id)
    post_hooks = property(lambda self: self.resource.config.get("post-hook", []))
    pre_hooks = property(lambda self: self.resource.config.get("pre-hook", []))
    project_name = property(lambda self: self.project.root.name)
    run_started_at = property(lambda self: self.run.started_at)
    schema = property(lambda self: self.resource.schema)
    selected_resources = property(lambda self: list(self.run.selected))
    target = property(lambda self: self.project.target.for_templates())

    def _database(self) -> TargetDatabase:
        return self.run.database

    def _dispatch(self, name: str, namespace: str | None) -> Callable[..., Any]:
        macro = self.project.macros.dispatch(name, namespace, self.resource.package)
        return partial(self.call, macro)


class NodeConfig:
    """`config`: called, it sets options; its methods read them."""

    def __init__(self, context: NodeContext) -> None:
        self._context = context

    def __call__(self, options: Mapping[str, Any] | None = None, /, **named: Any) -> str:
        self._context.configure({**(options or {}), **named})
        return ""

    def set(self, name: str, value: Any) -> str:
        return self({name: value})

    def get(self, name: str, default: Any = None, validator: Any = None) -> Any:
        value = self._context.resource.config.get(name)
        return default if value is None else value

    def meta_get(self, name: str, default: Any = None, validator: Any = None) -> Any:
        return self.get("meta", {}).get(name, default)

    def require(self, name: str, validator: Any = None) -> Any:
        return self._required(name, self.get(name))

    def meta_require(self, name: str, validator: Any = None) -> Any:
        return self._required(name, self.meta_get(name))

    def _required(self, name: str, value: Any) -> Any:
        if value is None and not self._context.lenient:
            raise ProjectError(f'{self._context.resource.name} needs "{name}" in its config.')
        return value


def model_reference(*names: Any, version: Any = None) -> Reference:
    if len(names) not in (1, 2) or not all(isinstance(name, str) for name in names):
        raise ProjectError("ref takes a name, or a package and a name, as text.")
    package = names[0] if len(names) == 2 else None
    return Reference(names[-1], package, None if version is None else str(version))


def _braced(value: Any) -> Any:
    if isinstance(value, list):
        return [_braced(item) for item in value]
    if isinstance(value, dict):
        return {key: _braced(item) for key, item in value.items()}
    is_call = isinstance(value, str) and value.rstrip().endswith(")")
    if is_call and value.partition("(")[0].strip() in _BARE_CALLS:
        return f"{{{{ {value} }}}}"
    return value
