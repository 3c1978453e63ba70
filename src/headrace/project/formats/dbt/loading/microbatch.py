"""The `microbatch` strategy: the query runs once for each period, on that period's input rows."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from headrace.core.errors import ProjectError
from headrace.core.names import quote
from headrace.pipeline.request import Bounds
from headrace.pipeline.schema import Columns
from headrace.pipeline.scripted import Select
from headrace.project.formats.dbt.jinja.relations import DbtRelation
from headrace.project.formats.dbt.loading.incremental import Append, all_of, common_options
from headrace.project.formats.dbt.manifest import Reference, Resource
from headrace.project.formats.dbt.rendering import RenderContext, Renderer

#: For each batch size, a step that leads from the start of a period into the next.
_STEPS = {
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "month": timedelta(days=31),
    "year": timedelta(days=366),
}
_ID_FORMATS = {"hour": "%Y%m%dT%H", "day": "%Y%m%d", "month": "%Y%m", "year": "%Y"}


class Microbatch(Append, frozen=True, kw_only=True):
    event_time: str
    size: str
    begin: datetime
    lookback: int
    #: The names of two temporary tables: of all batches' rows, and of the time that they span.
    rows: str
    span: str

    def run_batches(self, renderer: Renderer, model: Resource, bounds: Bounds) -> str:
        """Run each batch, and give a query for the rows of them all."""
        context = RenderContext(renderer, model)
        run, is_incremental = context.run, context.names["is_incremental"]()
        edges = list(self._edges(run.started_at, is_incremental, bounds))
        if len(edges) < 2:
            raise ProjectError(f"{model.name} has no batch to run, as it begins after its end.")
        run.note_volatile()
        run.database.execute(
            f"create or replace temp table {self.span} as "
            f"select '{edges[0]}' as starts, '{edges[-1]}' as ends"
        )
        for start, end in pairwise(edges):
            sql = renderer.rendered(_BatchContext(renderer, model, start, end, self.size)).sql
            is_first = start == edges[0]
            # dbt makes a new table of all that the first batch gives, even beyond its period.
            if is_incremental or not is_first:
                sql = f"from ({sql}\n) where {_within(self.event_time, start, end)}"
            into = "create or replace temp table {} as" if is_first else "insert into {} by name"
            run.database.execute(f"{into.format(self.rows)} from ({sql}\n)")
        return f"from {self.rows}"

    def _edges(self, now: datetime, is_incremental: bool, bounds: Bounds) -> Iterator[datetime]:
        end = _time(bounds.end) if bounds.end else now
        start = _time(bounds.start) if bounds.start else now if is_incremental else self.begin
        start = self._floor(start)
        for _ in range(self.lookback if is_incremental and not bounds.start else 0):
            start = self._floor(start - timedelta(seconds=1))
        yield start
        while start < end:
            yield (start := self._floor(start + _STEPS[self.size]))

    def _floor(self, time: datetime) -> datetime:
        kept = 4 - list(_STEPS).index(self.size)
        year, month, day, hour = (*time.timetuple()[:kept], *(1, 1, 1, 0)[kept:])
        return datetime(year, month, day, hour, tzinfo=UTC)

    def _reach(self, new: Select) -> str:
        start, end = (
            f"cast_to_type((select {edge} from {self.span}), {self.event_time})"
            for edge in ("starts", "ends")
        )
        return f"{self.event_time} >= {start} and {self.event_time} < {end}"

    def _statements(self, new: Select, work: str, written: Columns) -> list[str]:
        delete = f"delete from {work} as {quote(self.name)} where {all_of(self.predicates)}"
        return [delete, *super()._statements(new, work, written)]


class _BatchContext(RenderContext):
    def __init__(
        self, renderer: Renderer, model: Resource, start: datetime, end: datetime, size: str
    ) -> None:
        super().__init__(renderer, model)
        self._start, self._end = start, end
        batch = {"event_time_start": start, "event_time_end": end}
        self.model["batch"] = batch | {"id": start.strftime(_ID_FORMATS[size])}

    def resolve(self, reference: Reference) -> DbtRelation:
        relation = super().resolve(reference)
        found = self._renderer.manifest.find(reference, self.resource.package)
        column = found.config.get("event_time")
        return replace(relation, where=column and _within(column, self._start, self._end))


def microbatch_of(model: Resource) -> Microbatch:
    config = model.config
    for key in ("event_time", "begin", "batch_size"):
        if not config.get(key):
            raise ProjectError(f'A microbatch model needs "{key}" in its config.')
    if config["batch_size"] not in _STEPS:
        raise ProjectError(f"batch_size must be one of {', '.join(_STEPS)}.")
    if config.get("unique_key"):
        raise ProjectError("A microbatch model replaces whole periods. Remove its unique_key.")
    if not isinstance(lookback := config.get("lookback", 1), int) or lookback < 0:
        raise ProjectError("lookback must be a whole number of batches.")
    return Microbatch(
        **common_options(model),
        event_time=config["event_time"],
        size=config["batch_size"],
        begin=_time(config["begin"]),
        lookback=lookback,
        rows=quote(f"batches of {model.id}"),
        span=quote(f"span of {model.id}"),
    )


def _time(value: Any) -> datetime:
    try:
        return datetime.fromisoformat(str(value)).replace(tzinfo=UTC)
    except ValueError:
        raise ProjectError(f'"{value}" is not a time. Write it as 2024-01-31.') from None


def _within(column: str, start: datetime, end: datetime) -> str:
    return f"{column} >= '{start}' and {column} < '{end}'"
