-- headrace: output_schema=Trip
-- headrace: partitioned_by=day(started_at)
SELECT
  hires.started_at,
  stations.name AS station,
  date_diff('minute', hires.started_at, hires.ended_at) AS minutes
FROM __source("hires")
LEFT JOIN __source("stations") ON stations.station_id = hires.from_station
WHERE minutes >= $shortest_minutes
