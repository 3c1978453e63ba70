"""A dbt Python model as one of Headrace's functions, which runs in a worker."""

import json

from headrace.core.errors import ProjectError
from headrace.core.names import TableName, quote
from headrace.pipeline.code import Input, PythonCode
from headrace.pipeline.deferred import Database, LiveRun
from headrace.pipeline.fingerprint import digest
from headrace.project.formats.dbt.loading.deferred import table_of
from headrace.project.formats.dbt.manifest import Reference, Resource
from headrace.project.formats.dbt.rendering import Renderer
from headrace.project.python.modules import Modules
from headrace.project.python.reach import Reaches

#: It is added to the end of the model's file, so that the lines before it keep their numbers.
_ENTRY = """

def _headrace_model(**tables):
    import duckdb
    from headrace.workers.child.dbt_models import call

    session = duckdb.connect(config=dict(autoinstall_known_extensions=False))
    return call(model, session, {facts!r}, tables)
"""


def python_code(
    renderer: Renderer, modules: Modules, live: LiveRun, model: Resource, is_incremental: bool
) -> PythonCode:
    own, path = table_of(renderer.project, model), model.place.path
    tables, relations = [own] if is_incremental else [], {}
    for reference in model.references:
        found = renderer.manifest.find(reference, model.package)
        if found.is_ephemeral:
            raise ProjectError(f"A Python model cannot read {found.name}, which is ephemeral.")
        table = TableName(found.schema, found.alias)
        query = live.files.redirected(f"from {found.external_location or table.sql}")
        relations[_call(reference)] = query.removeprefix("from ")
        tables += [] if found.external_location or table in tables else [table]
    inputs = tuple(Input(f"__input{n}", table, model.place) for n, table in enumerate(tables))
    facts = {
        "config": {key: value for key, value in model.config.items() if key in model.code}
        | {"meta": model.config["meta"] if "meta" in model.code else {}},
        "this": [model.database, own.namespace, own.name, own.sql],
        "is_incremental": is_incremental,
        "relations": relations,
        "tables": {i.argument: _view(i, live.database) for i in inputs},
    }
    entry = _ENTRY.format(facts=json.dumps(facts, default=str))
    sources, code, volatility, file_volatility = Reaches(modules, path).of("model")
    return PythonCode(
        "_headrace_model",
        model.place,
        sources | {path: sources[path] + entry},
        digest(code, entry),
        volatility,
        file_volatility,
        inputs=inputs,
    )


def _view(given: Input, database: Database) -> str:
    """SQL that gives an argument its table's name, and the types that Arrow lacks."""
    table = given.table
    casts = (
        f"{quote(name)}::{kind} as {quote(name)}" for name, kind in database.columns(table.sql)
    )
    return (
        f"create schema if not exists {quote(table.namespace)}; "
        f"create view {table.sql} as select {', '.join(casts)} from {given.argument}"
    )


def _call(reference: Reference) -> str:
    """As the worker spells a call of `dbt.ref` or `dbt.source`."""
    if reference.source:
        return f"source {reference.source} {reference.name}"
    return " ".join(filter(None, ("ref", reference.package, reference.name, reference.version)))
