"""Lists of columns that models share: `SCHEMA (...)`, which a model names as `model_schema`."""

from typing import NamedTuple

from headrace.core.errors import Place, ProjectError, did_you_mean
from headrace.core.names import fold
from headrace.project.scopes import FolderScope, Scoped
from headrace.project.syntax.options import Options, Reader

_INHERITED = ("type", "nullable", "description")


class ModelSchema(NamedTuple):
    description: str | None
    #: Each column's options, as in a model's header.
    columns: Options
    parent: str | None
    place: Place


class ModelSchemas:
    def __init__(self) -> None:
        self._declared: Scoped[ModelSchema] = Scoped("schema")

    def declare(self, block: Reader, scope: FolderScope) -> None:
        name, place = block.take("name", str, required=True), block.options.place
        description, parent = block.take("description", str), block.take("extends", str)
        schema = ModelSchema(description, block.section("columns").options, parent, place)
        block.finish()
        if name:
            self._declared.add(name, scope, place, schema)

    def apply(self, model: Reader) -> None:
        """Put the columns and the description of a model's `model_schema` into its options."""
        if not (name := model.take("model_schema", str)):
            return
        place = model.place("model_schema")
        try:
            schema = self._resolved(name, model.options.place.path, place)
            columns = _extended(schema.columns, model.section("columns").options, adds_audits=True)
        except ProjectError as error:
            model.problems += error.problems
            return
        model.options.put("columns", columns, place)
        if "description" not in model.options:
            model.options.put("description", schema.description, place)

    def _resolved(self, name: str, path: str, place: Place) -> ModelSchema:
        """The schema with its ancestors' columns before its own."""
        chain = [self._find(name, path, place)]
        while (child := chain[-1]).parent:
            if (parent := self._find(child.parent, child.place.path, child.place)) in chain:
                raise ProjectError("This schema extends itself.", place=parent.place)
            chain.append(parent)
        columns = Options(place)
        for schema in reversed(chain):
            columns = _extended(columns, schema.columns, adds_audits=False)
        return chain[0]._replace(columns=columns)

    def _find(self, name: str, path: str, place: Place) -> ModelSchema:
        try:
            if schema := self._declared.find(name, path):
                return schema
        except ProjectError as error:
            raise ProjectError(*error.at(place)) from None
        hint = did_you_mean(name, self._declared.names(), "Define it under schemas/.")
        raise ProjectError(f'There is no schema "{name}".{hint}', place=place)


def _extended(inherited: Options, own: Options, adds_audits: bool) -> Options:
    """With `adds_audits`, an inherited column may be named again, to give it more audits."""
    columns, spellings = inherited.overlaid(Options(own.place)), {fold(n): n for n in inherited}
    for name, options in own.items():
        place = own.places[name]
        if not (first := spellings.get(fold(name))):
            columns.put(name, options, place)
        elif adds_audits and isinstance(options, Options) and options.keys().isdisjoint(_INHERITED):
            columns[first] = _with_audits(inherited[first] or Options(place), options)
        else:
            advice = "A model can only add audits to it." if adds_audits else "Remove it here."
            message = f'Column "{name}" is declared at {inherited.places[first]}. {advice}'
            raise ProjectError(message, place=place)
    return columns


def _with_audits(column: Options, more: Options) -> Options:
    merged, old, new = column.overlaid(more), column.get("audits"), more.get("audits")
    merged.place = column.place
    if isinstance(old, list) and isinstance(new, list):
        merged["audits"] = [*old, *(audit for audit in new if audit not in old)]
    return merged
