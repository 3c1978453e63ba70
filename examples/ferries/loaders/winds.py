import csv
from datetime import date
from pathlib import Path

from headrace.loaders import loader


@loader
def winds(ctx):
    """The days since the last load. A file stands in for the weather service."""
    last, today = ctx.current_cursor_value or date.min, date.fromisoformat(ctx.vars["as_of"])
    with Path("data/winds.csv").open(newline="") as feed:
        for row in csv.DictReader(feed):
            if last < date.fromisoformat(row["day"]) < today:
                yield row
