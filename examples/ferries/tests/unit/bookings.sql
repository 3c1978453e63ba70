TEST (name the_last_change_wins);

WITH __source__booking_changes AS (
  FROM (VALUES
    (1, 2500, 'PAID', TIMESTAMP '2026-06-01 08:00'),
    (1, 2500, 'REFUNDED', TIMESTAMP '2026-06-02 09:00'),
    (2, 450, 'PAID', TIMESTAMP '2026-06-01 10:00')
  ) t(booking_id, price_cents, status, changed_at)
),
__expected__stg_bookings AS (
  FROM (VALUES (1, 25.00, 'refunded'), (2, 4.50, 'paid')) t(booking_id, price, status)
);

TEST (name only_a_paid_booking_is_a_no_show);

WITH __ref__bookings AS (
  FROM (VALUES (1, 7, 'paid'), (2, 7, 'paid'), (3, 7, 'refunded')) t(booking_id, sailing_id, status)
),
__ref__departures AS (SELECT 7 AS sailing_id),
__ref__boardings AS (SELECT 1 AS booking_id),
__expected__no_shows AS (SELECT 2 AS booking_id),
__assert__no_refunds AS (FROM __ref("no_shows") WHERE booking_id = 3)
