from collections import defaultdict
from statistics import median
from typing import Annotated

import pyarrow

import headrace
from headrace import Bool, Float64, Int64, Model, TableField, TableSchema


class Departure(TableSchema):
    route_id: Int64
    delay: Int64
    is_late: Bool


class Punctuality(TableSchema):
    route_id: Annotated[Int64, TableField(lineage="departures['route_id']")]
    median_delay: Float64
    on_time_share: Float64


@headrace.model(columns={"on_time_share": {"audits": [{"in_range": {"low": 0, "high": 1}}]}})
def punctuality(
    departures: Annotated[
        pyarrow.Table, Model("departures", projection_schema=Departure, filter="NOT is_cancelled")
    ],
) -> Annotated[pyarrow.Table, Punctuality]:
    """How well each route keeps its timetable."""
    routes = defaultdict(list)
    for departure in departures.to_pylist():
        routes[departure["route_id"]].append(departure)
    return [
        {
            "route_id": route,
            "median_delay": float(median(each["delay"] for each in sailed)),
            "on_time_share": round(sum(not each["is_late"] for each in sailed) / len(sailed), 3),
        }
        for route, sailed in sorted(routes.items())
    ]
