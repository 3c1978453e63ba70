"""Looking at a model while it is written, and noticing when its files are saved."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypedDict, Unpack

from msgspec import Struct

from headrace.client.arguments import Values, as_request, checked_limit
from headrace.client.base import ClientBase
from headrace.client.compatible import refuse_others
from headrace.core.results import Preview
from headrace.pipeline.lake_info import RefLike

if TYPE_CHECKING:
    from headrace.runner.preview.show import ModelPreview


class ShowOptions(TypedDict, total=False):
    #: The commit to start from. By default, the current branch's.
    ref: RefLike
    parameters: Values
    #: Treat incremental models as `build` does with this option.
    full_refresh: bool


class QueryNames(Struct, frozen=True):
    """The project's names that a query can use."""

    #: The namespace of tables that are named without one.
    namespace: str
    models: tuple[str, ...] = ()
    #: The ephemeral models, which the lake does not list.
    unstored: tuple[str, ...] = ()
    #: The macros and variables, as in `@cents` and `@@region`.
    macros: tuple[str, ...] = ()


def show(
    self: ClientBase, model: str, *, limit: int | None = 10, **options: Unpack[ShowOptions]
) -> Preview:
    """The first rows of a model, seed or source, from the current code. Nothing is published."""
    checked_limit(limit)
    with _preview(self, model, options) as preview:
        return preview.rows(limit)


def show_sql(self: ClientBase, model: str, **options: Unpack[ShowOptions]) -> str:
    """A model's SQL as DuckDB gets it, with secrets masked."""
    with _preview(self, model, options) as preview:
        return preview.sql()


def explain(self: ClientBase, model: str, **options: Unpack[ShowOptions]) -> str:
    """Run a model's SQL, and give DuckDB's plan with each operator's rows and time."""
    with _preview(self, model, options) as preview:
        return preview.query_plan()


def watch(self: ClientBase, *, parameters: Values = None) -> Iterator[tuple[str, ...]]:
    """Yield at once, and then the paths that changed, whenever files of the project do.

    A save while the caller is busy is not missed. What the caller's own build writes is no change.
    """
    from headrace.compiler.watching import changes

    return changes(self._workspace, as_request(self, parameters=parameters, branch=None))


def get_query_names(self: ClientBase) -> QueryNames:
    """For completion. The project need not compile."""
    from headrace.pipeline.policies import Materialization
    from headrace.project.loading import load_project

    if not (config := self._workspace.config()).file:
        return QueryNames(config.namespace)
    project = load_project(config, {})
    models = [node for node in project.nodes if node.kind == "model"]
    macros = {f"@{name.partition('.')[2]}" for name in project.macros.names()}
    return QueryNames(
        config.namespace,
        tuple(sorted(node.name for node in models)),
        tuple(sorted(node.name for node in models if node.writing is Materialization.NONE)),
        (*sorted(macros), *(f"@@{name}" for name in config.variables.values)),
    )


def _preview(
    self: ClientBase, model: str, options: ShowOptions
) -> "AbstractContextManager[ModelPreview]":
    from headrace.runner.preview.show import model_preview

    refuse_others(options, ShowOptions.__annotations__)
    request = as_request(
        self,
        parameters=options.get("parameters"),
        branch=None,
        full_refresh=options.get("full_refresh", False),
    )
    return model_preview(self._workspace, request, model, options.get("ref"))
