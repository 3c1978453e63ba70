"""The example projects."""

from tests.support.projects import example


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
