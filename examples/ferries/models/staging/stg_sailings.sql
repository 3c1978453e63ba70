SELECT
  sailing_id,
  route_id,
  vessel_id,
  scheduled_at,
  departed_at IS NULL AS is_cancelled,
  __udf("delay_minutes")(scheduled_at, departed_at) AS delay
FROM __source("sailings")
