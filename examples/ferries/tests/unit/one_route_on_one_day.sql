TEST (mode table_fn);

WITH __ref__stg_sailings AS (
  FROM (VALUES
    (1, 1, TIMESTAMP '2026-06-01 08:00'),
    (2, 2, TIMESTAMP '2026-06-01 08:20'),
    (3, 1, TIMESTAMP '2026-06-02 08:00')
  ) t(sailing_id, route_id, scheduled_at)
),
__table_fn_actual__ AS (FROM __table_fn("timetable")(1, DATE '2026-06-01')),
__table_fn_expected__ AS (SELECT 1 AS sailing_id)
