MODEL (
  description "Scans never change, so new ones are added.",
  incremental_strategy append,
  cursor scan_id,
  cursor_type integer,
  on_schema_change fail,
  columns (
    scan_id (audits [unique]),
    booking_id (audits [relationships (to __ref("bookings"), field booking_id)]),
  ),
);

SELECT * FROM __ref("stg_scans")
