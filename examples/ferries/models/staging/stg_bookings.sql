MODEL (description "Each booking as it was last changed.");

SELECT
  booking_id,
  sailing_id,
  fare_class,
  passengers,
  @sql.money(price_cents) AS price,
  lower(status) AS status,
  changed_at
FROM __source("booking_changes")
QUALIFY row_number() OVER (PARTITION BY booking_id ORDER BY changed_at DESC) = 1
