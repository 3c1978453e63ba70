from typing import Annotated

from headrace import Float64, Int64, String, TableField, TableSchema, TimestampMicro


class Trip(TableSchema):
    """One row for each hire that went somewhere."""

    started_at: TimestampMicro
    station: Annotated[String, TableField(doc="Where the trip began.", nullable=False)]
    minutes: Int64


class Duration(TableSchema):
    station: String
    minutes: Int64


class StationReport(TableSchema):
    station: Annotated[String, TableField(lineage=Trip["station"])]
    trips: Int64
    median_minutes: Float64
    in_words: Annotated[String, TableField(doc="The time spent on all its trips.")]
