"""The freshness of a source's tables."""

from collections.abc import Mapping
from typing import Any

from headrace.core.errors import ProjectError
from headrace.core.sql_text import SqlText
from headrace.pipeline.checks import Freshness
from headrace.pipeline.deferred import LiveRun, deferred
from headrace.project.formats.dbt.loading.deferred import LateCode
from headrace.project.formats.dbt.manifest import Resource


def freshness_of(source: Resource, late: LateCode) -> Freshness | None:
    """Its query is deferred, as only `headrace freshness` needs the source to exist."""
    properties = source.properties
    limits = properties["freshness"] or {}
    warn_after, error_after = _age(limits.get("warn_after")), _age(limits.get("error_after"))
    template = properties["loaded_at_query"]
    if not template and (field := properties["loaded_at_field"]):
        template = f"select max({field}) from {{{{ this }}}} where {limits.get('filter') or 'true'}"
    if not template or not (warn_after or error_after):
        return None

    def render(live: LiveRun) -> SqlText:
        return SqlText(late.renderer(live).hook(source, template).sql, source.place)

    name = f"{source.source_name}.{source.name}"
    code = deferred(SqlText(template, source.place), {}, render)
    return Freshness(name, source.place, None, code, warn_after, error_after)


def _age(limit: Mapping[str, Any] | None) -> str | None:
    count, period = (limit or {}).get("count"), (limit or {}).get("period")
    if count is None:
        return None
    if not isinstance(count, int) or period not in ("minute", "hour", "day"):
        raise ProjectError("A freshness limit needs a whole count of minute, hour or day.")
    return f"INTERVAL '{count} {period}'"
