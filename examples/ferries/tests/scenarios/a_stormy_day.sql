SCENARIO (description "From the log, through SQL and Python. A cancellation is not a delay.");

WITH __source__sailings AS (
  FROM (VALUES
    (1, 1, TIMESTAMP '2026-06-01 08:00', TIMESTAMP '2026-06-01 08:04'),
    (2, 1, TIMESTAMP '2026-06-01 12:00', TIMESTAMP '2026-06-01 12:40'),
    (3, 1, TIMESTAMP '2026-06-01 17:00', NULL)
  ) t(sailing_id, route_id, scheduled_at, departed_at)
),
__expected__punctuality AS (SELECT 1 AS route_id, 22 AS median_delay, 0.5 AS on_time_share)
