"""A unit test as an audit: its model's SQL over fixtures, less the rows that it expects."""

import csv
import io
import json
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from headrace.core.errors import ProjectError
from headrace.core.names import TableName, fold, literal, quote
from headrace.core.sql_text import SqlText
from headrace.pipeline.checks import Audit
from headrace.project.formats.dbt.jinja.graph import relation_of
from headrace.project.formats.dbt.jinja.relations import DbtRelation
from headrace.project.formats.dbt.jinja.templates import LazyNames
from headrace.project.formats.dbt.loading.deferred import LateCode
from headrace.project.formats.dbt.manifest import Reference, Resource
from headrace.project.formats.dbt.rendering import RenderContext, Renderer
from headrace.project.formats.dbt.run import NeedsRun
from headrace.project.formats.dbt.settings.documents import as_list

_Rows = list[dict[str, Any]]


def unit_test_audits(test: Resource, renderer: Renderer, late: LateCode) -> Iterator[Audit]:
    """One for each version of its model that it includes."""
    resources, versions = renderer.manifest.resources, test.properties.get("versions") or {}
    latest = resources[test.depends_on[0]]
    include, exclude = (
        list(map(str, as_list(versions.get(key)))) for key in ("include", "exclude")
    )
    for model in resources.values() if latest.version else [latest]:
        is_version = (model.kind, model.package, model.name) == (
            "model",
            latest.package,
            latest.name,
        )
        is_wanted = model.version not in exclude and (not include or model.version in include)
        if is_version and is_wanted and model.language:
            yield _audit(test, model, renderer, late)


def _audit(test: Resource, model: Resource, renderer: Renderer, late: LateCode) -> Audit:
    if model.language == "python":
        raise ProjectError(f"Only SQL models have unit tests, and {model.name} is Python.")

    def text(sql: str) -> SqlText:
        return SqlText(sql, test.place, (test.place.line,) * (sql.count("\n") + 1))

    test = replace(test, depends_on=(model.id, *model.depends_on))
    try:
        code = late.of(replace(test, sql=_differences(test, model, renderer)), finish=text)
    except NeedsRun:
        code = late.of(test, lambda live: _differences(test, model, late.renderer(live)), text)
    table = None if model.is_ephemeral else TableName(model.schema, model.alias)
    return Audit(test.name, test.place, table, code=code)


def _differences(test: Resource, model: Resource, renderer: Renderer) -> str:
    context = _TestContext(renderer, model, test)
    actual = renderer.rendered(context).sql
    expected = context.fixture(test.properties.get("expect") or {})
    if isinstance(expected, str):
        # A cast between structs goes by name, so this picks the expected columns.
        wanted = expected
        shown_rows = (
            "select unnest(cast_to_type(__actual, (select __expected from __expected limit 0))) "
            "from __actual"
        )
    else:
        shown = ", ".join(_names(expected).values()) or "*"
        wanted = f"select {shown} from {_typed(expected, '__actual')}"
        shown_rows = f"select {shown} from __actual"
    return (
        f"with __actual as ({actual}\n), __expected as ({wanted}\n), __shown as ({shown_rows}) "
        "select 'unexpected' as \"row\", * from (from __shown except all from __expected) "
        "union all select 'missing', * from (from __expected except all from __shown)"
    )


class _TestContext(RenderContext):
    """A model's names, with a test's fixtures in place of tables and with its overrides."""

    def __init__(self, renderer: Renderer, model: Resource, test: Resource) -> None:
        super().__init__(renderer, model)
        self._test, overrides = test, test.properties.get("overrides") or {}
        self.variables = {**self.variables, **(overrides.get("vars") or {})}
        self._environment = overrides.get("env_vars") or {}
        self._macros = {"is_incremental": False} | (overrides.get("macros") or {})
        self._given = {
            self._input(str(each.get("input"))): each for each in test.properties.get("given") or ()
        }

    def find(self, name: str) -> Any:
        for key in (f"dbt.{name}", name):
            if key in self._macros:
                return lambda *_, key=key, **__: self._macros[key]
        found = super().find(name)
        if name == "dbt" or any(key.startswith(f"{name}.") for key in self._macros):
            return LazyNames(lambda each: self._in_package(found, name, each))
        return found

    def env_var(self, var: str, *default: Any, **named: Any) -> Any:
        is_set = var in self._environment
        return str(self._environment[var]) if is_set else super().env_var(var, *default, **named)

    def resolve(self, reference: Reference) -> DbtRelation:
        return self._stand_in(self._renderer.manifest.find(reference, self.resource.package))

    @property
    def this(self) -> DbtRelation:
        return self._stand_in(self.resource) if self.resource.id in self._given else super().this

    def fixture(self, entry: Mapping[str, Any]) -> _Rows | str:
        """Its rows, or the SQL that gives them."""
        kind, rows = entry.get("format", "dict"), entry.get("rows")
        if kind not in ("dict", "csv", "sql"):
            raise ProjectError(f'A fixture\'s format is dict, csv or sql, and not "{kind}".')
        if name := entry.get("fixture"):
            rows = self._read(f"{name}.{kind}")
        if kind == "sql":
            return str(rows)
        if kind == "csv":
            lines = csv.DictReader(io.StringIO(str(rows or "").strip()))
            rows = [{key: value or None for key, value in row.items()} for row in lines]
        rows = as_list(rows)
        if not all(isinstance(row, dict) and None not in row for row in rows):
            raise ProjectError("Each row of a fixture must name the column of each value.")
        return [{str(key): value for key, value in row.items()} for row in rows]

    def _in_package(self, package: Any, name: str, macro: str) -> Any:
        is_own = f"{name}.{macro}" in self._macros
        if is_own or (name == "dbt" and macro in self._macros):
            return lambda *_, **__: self._macros[f"{name}.{macro}" if is_own else macro]
        return package[macro]

    def _input(self, call: str) -> str:
        """The id of what `ref(...)`, `source(...)` or `this` names."""
        if call.strip() == "this":
            return self.resource.id
        finder = _Finder(self._renderer, self.resource)
        finder.render(f"{{{{ {call} }}}}", self._test.place)
        if not finder.found:
            raise ProjectError(f'The input "{call}" must be a ref, a source or this.')
        return finder.found.id

    def _stand_in(self, real: Resource) -> DbtRelation:
        if real.id not in self._given:
            raise ProjectError(
                f"The unit test {self._test.name} has no rows for {real.name}. Add it to `given`.",
                place=self._test.place,
            )
        rows, relation = self.fixture(self._given[real.id]), relation_of(self.project, real)
        if not isinstance(rows, str):
            table = relation.render()
            if real.is_ephemeral:
                table = f"({self._renderer.sql(real).sql}\n)"
            rows = f"{{% raw %}}from {_typed(rows, table)}{{% endraw %}}"
        alias = f"{real.source_name}_{real.name}" if real.source_name else real.alias
        self.ephemeral.append(replace(real, code=rows, alias=alias, language="sql"))
        name = DbtRelation.add_ephemeral_prefix(alias)
        return DbtRelation(identifier=name, type="cte").quote(identifier=False)

    def _read(self, name: str) -> str:
        package = self.project.packages[self._test.package]
        for file in package.files_in("tests", suffixes=(".csv", ".sql")):
            if "/fixtures/" in file.path and file.path.endswith(f"/{name}"):
                return (self.project.folder / file.path).read_text(encoding="utf-8-sig")
        raise ProjectError(f"There is no {name} under tests/fixtures.")


class _Finder(RenderContext):
    found: Resource | None = None

    def resolve(self, reference: Reference) -> DbtRelation:
        self.found = self._renderer.manifest.find(reference, self.resource.package)
        return DbtRelation()


def _typed(rows: _Rows, table: str) -> str:
    """A subquery of these rows in a table's columns and types.

    What they leave out is NULL, and so is a value that does not fit its column, as in dbt.
    """
    names, empty = _names(rows), f"(from {table} limit 0)"
    selects = [empty]
    for row in rows:
        values = {fold(name): value for name, value in row.items()}
        casts = [
            f"try(cast_to_type({_value(values.get(key))}, t.{name})) as {name}"
            for key, name in names.items()
        ]
        selects += [
            f"select {', '.join(casts) or 't.*'} from (select 1) left join {empty} t on true"
        ]
    return f"({' union all by name '.join(selects)})"


def _names(rows: _Rows) -> dict[str, str]:
    return {fold(name): quote(name) for row in rows for name in row}


def _value(value: Any) -> str:
    if value is None:
        return "null"
    if isinstance(value, list | dict):
        return f"{literal(json.dumps(value, default=str))}::json"
    return str(value) if isinstance(value, bool) else literal(str(value))
