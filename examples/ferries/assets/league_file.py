from pathlib import Path

import pyarrow.csv

from headrace.assets import asset
from headrace.checks import check
from headrace.refs import model

LEAGUE = model("route_league")


@asset(depends_on=LEAGUE)
def league_file(ctx):
    """The route league as a CSV file, for the harbour office."""
    league = ctx.query(f"FROM {ctx.relation(LEAGUE)} ORDER BY revenue DESC").arrow()
    path = Path("target", ctx.target, "route_league.csv")
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(league, path)
    return ctx.result(payload=path, metadata={"routes": league.num_rows})


@check(depends_on=league_file)
def league_file_is_whole(ctx):
    export = ctx.result_of(league_file)
    found, routes = pyarrow.csv.read_csv(export.payload).num_rows, export.metadata["routes"]
    return ctx.pass_() if found == routes else ctx.fail(f"It has {found} of {routes} routes.")
