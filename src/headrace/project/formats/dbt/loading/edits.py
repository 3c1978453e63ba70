"""Rendering an edited model again without the rest of its project.

That works for a template whose only Jinja is `ref`, `source` and `config` with literals. While
those calls stay as they were, so do the manifest and what each call gives.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from headrace.core.errors import Place
from headrace.core.sql_text import SqlText
from headrace.project.formats.dbt.database_name import without_database
from headrace.project.formats.dbt.jinja.literal_calls import LiteralCall, split_literal_calls
from headrace.project.formats.dbt.loading.compiled import compiled_paths, write_compiled
from headrace.project.formats.dbt.loading.hooks import reads_catalog
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.rendering import RenderContext, Renderer
from headrace.project.formats.dbt.settings.packages import is_native_code
from headrace.project.formats.dbt.settings.project import DbtProject
from headrace.project.syntax.documents import read_text


class _Header(Struct, frozen=True, array_like=True):
    """All that the rest of the project adds to a model's file."""

    #: Each call, and the text that it gives.
    calls: list[tuple[str, str]]
    database: str
    compiled_path: str


def template_headers(project: DbtProject, manifest: DbtManifest) -> dict[str, str]:
    """What `render_again` needs, by path, for each model whose text bears on nothing else."""
    if project.templates.may_read_code:
        return {}
    resources, renderer = manifest.resources.values(), Renderer(project, manifest)
    paths, path_of = Counter(each.place.path for each in resources), compiled_paths(project)
    tested = {
        manifest.resources[each.depends_on[0]].name
        for each in resources
        if each.kind == "unit_test" and each.depends_on
    }
    is_customized = cache(project.macros.is_customized)
    return {
        model.place.path: msgspec.json.encode(
            _Header(calls, project.target.database, path_of(model))
        ).decode()
        for model in resources
        if model.kind == "model"
        and model.sql
        and not (model.is_native or model.env_vars or model.name in tested)
        and paths[model.place.path] == 1
        and (calls := _calls(renderer, model, is_customized)) is not None
    }


def _calls(
    renderer: Renderer, model: Resource, is_customized: Callable[[str, str], bool]
) -> list[tuple[str, str]] | None:
    """None if it has other Jinja, or takes in the SQL of an ephemeral model."""
    if (pieces := split_literal_calls(model.code)) is None:
        return None
    calls = [piece for piece in pieces if isinstance(piece, LiteralCall)]
    if any(is_customized(call.function, model.package) for call in calls):
        return None
    context = RenderContext(renderer, model)
    texts = [(repr(call), call.text(call.value(context.names))) for call in calls]
    return None if context.ephemeral else texts


def render_again(root: Path, path: str, header: str) -> SqlText | None:
    """A model's SQL, which also goes into its compiled file. None if more than that has changed."""
    known, text = msgspec.json.decode(header, type=_Header), read_text(root, path)
    if (pieces := split_literal_calls(text)) is None or is_native_code(".sql", text):
        return None
    calls = [repr(piece) for piece in pieces if isinstance(piece, LiteralCall)]
    if calls != [call for call, _ in known.calls]:
        return None
    texts = dict(known.calls)
    sql = "".join(piece if isinstance(piece, str) else texts[repr(piece)] for piece in pieces)
    if reads_catalog(sql := without_database(sql, known.database)):
        return None
    write_compiled(known.compiled_path, sql)
    return SqlText(sql, Place(path))
