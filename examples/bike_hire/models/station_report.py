from collections import defaultdict
from datetime import timedelta
from statistics import median
from typing import Annotated

import pyarrow
from schemas import Duration, StationReport

import headrace
from headrace.standard_expectations import expect_column_all_unique


@headrace.model()
@headrace.python(pip={"humanize": "4.12.3"})
def station_report(
    trips: Annotated[pyarrow.Table, headrace.Model("trips", projection_schema=Duration)],
) -> Annotated[pyarrow.Table, StationReport]:
    """Stations by their number of trips, busiest first."""
    import humanize

    minutes = defaultdict(list)
    for trip in trips.to_pylist():
        minutes[trip["station"]].append(trip["minutes"])
    print(f"{trips.num_rows} trips from {len(minutes)} stations")
    rows = [
        {
            "station": station,
            "trips": len(each),
            "median_minutes": float(median(each)),
            "in_words": humanize.naturaldelta(timedelta(minutes=sum(each))),
        }
        for station, each in minutes.items()
    ]
    return pyarrow.Table.from_pylist(rows).sort_by([("trips", "descending")])


@headrace.expectation()
def one_row_for_each_station(
    report: Annotated[pyarrow.Table, headrace.Model("station_report")],
) -> bool:
    return expect_column_all_unique(report, "station")
