SCENARIO (description "A refund updates its booking, and leaves the other one alone.");

WITH __existing__bookings AS (
  SELECT *, changed_at AS first_seen_at
  FROM (VALUES
    (1, 2, 'paid', TIMESTAMP '2026-06-01 08:00'),
    (2, 1, 'paid', TIMESTAMP '2026-06-01 09:00')
  ) t(booking_id, passengers, status, changed_at)
),
__source__booking_changes AS (
  SELECT 1 AS booking_id, 2 AS passengers, 'REFUNDED' AS status, '2026-06-03 10:00' AS changed_at
),
__expected__bookings AS (
  FROM (VALUES
    (1, 'refunded', TIMESTAMP '2026-06-01 08:00'),
    (2, 'paid', TIMESTAMP '2026-06-01 09:00')
  ) t(booking_id, status, first_seen_at)
)
