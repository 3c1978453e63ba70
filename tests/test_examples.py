"""The example projects."""

import runpy
import sqlite3
from contextlib import closing

from tests.support.projects import example, plain_duckdb


def test_bike_hire(tmp_path):
    project = example("bike_hire", tmp_path)
    assert {check.status for check in project.build().checks} == {"passed"}
    assert project.rows(
        "SELECT station, trips, median_minutes FROM station_report ORDER BY 1"
    ) == project.rows("SELECT station, count(*), median(minutes) FROM trips GROUP BY 1 ORDER BY 1")
    assert project.built() == []
    assert project.built(parameters={"shortest_minutes": 10}) == ["station_report", "trips"]


def test_ferries(tmp_path):
    project = example("ferries", tmp_path)
    for command in ("test", "build", "audit", "check"):
        assert {check["status"] for check in project.json(command)["checks"]} == {"passed"}
    tip = project.tip()
    assert project.built() == ["league_file", "winds"] and project.tip() == tip
    assert (project.root / "target/dev/route_league.csv").read_text().startswith('"route",')

    # A third week arrives in dev, and prod builds all three at once.
    project.run("build", "--vars", '{"as_of": "2026-06-22"}')
    project.run("build", "--target", "prod")
    assert project.rows("SELECT count(*) FROM winds") == [(21,)]
    facts = ("boardings", "departures", "gate_hours")
    for table in (*facts, "fare_history", "route_records", "windy_days"):
        dev, prod = (project.rows(f"FROM {each}.{table} ORDER BY ALL") for each in ("dev", "prod"))
        assert dev == prod
    latest = "SELECT booking_id, status, changed_at FROM {} ORDER BY ALL"
    assert project.rows(latest.format("bookings")) == project.rows(latest.format("stg_bookings"))
    assert project.rows(
        "SELECT seats, valid_to IS NULL FROM vessel_history WHERE vessel_id = 2 ORDER BY valid_from"
    ) == [(16, False), (20, True)]

    project.run("build", "--target", "review", "--select", "route_league", "--defer-to", "prod")
    assert project.rows("FROM review.route_league ORDER BY ALL") == project.rows(
        "FROM prod.route_league ORDER BY ALL"
    )


def test_plant_shop(tmp_path):
    project = example("plant_shop", tmp_path)
    for days in (1, 2, 3):
        runpy.run_path(str(project.root / "app.py"), run_name="__main__")
        project.build()
        with closing(sqlite3.connect(project.root / "target/app.db")) as application:
            cents = application.execute(
                "SELECT date(placed_at), sum(quantity * round(price * 100)) FROM orders "
                "JOIN order_lines ON order_id = id WHERE NOT refunded GROUP BY 1 ORDER BY 1"
            ).fetchall()
        with plain_duckdb() as dashboard:
            dashboard.execute(f"ATTACH '{project.root}/target/dashboard.duckdb' (READ_ONLY)")
            shown = (
                "SELECT day::VARCHAR, revenue * 100 FROM dashboard.public.daily_sales ORDER BY 1"
            )
            assert dashboard.execute(shown).fetchall() == cents and len(cents) == days
    tip = project.tip()
    assert "sales" not in project.built() and project.tip() == tip
