MODEL (description "The main route's sailings on the season's first day.");

SELECT t.scheduled_at, passengers, occupancy >= @@crowded_share AS was_crowded
FROM __table_fn("timetable")(1, DATE '2026-06-01') t
JOIN __ref("sailing_loads") USING (sailing_id)
