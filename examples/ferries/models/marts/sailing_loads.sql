MODEL (
  description "How full each sailing was, by the seats that its vessel had then.",
  columns (occupancy (audits [in_range (low 0, high 1)])),
);

WITH sold AS (
  SELECT sailing_id, sum(passengers)::BIGINT AS passengers, sum(price) AS revenue
  FROM __ref("bookings")
  WHERE status = 'paid'
  GROUP BY sailing_id
)
SELECT
  sailing_id,
  route_id,
  scheduled_at,
  coalesce(passengers, 0) AS passengers,
  coalesce(revenue, 0) AS revenue,
  @sql.share(coalesce(passengers, 0), seats) AS occupancy
FROM __ref("departures") d
-- A sailing from before the history began takes the oldest version.
JOIN __ref("vessel_history") v
  ON v.vessel_id = d.vessel_id AND (scheduled_at < valid_to OR valid_to IS NULL)
LEFT JOIN sold USING (sailing_id)
WHERE NOT is_cancelled
QUALIFY row_number() OVER (PARTITION BY sailing_id ORDER BY valid_from) = 1
