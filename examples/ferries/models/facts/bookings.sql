MODEL (
  description "A refund replaces the booking's row.",
  incremental_strategy merge,
  unique_key [booking_id],
  merge_exclude_columns [first_seen_at],
  cursor changed_at,
  cursor_type timestamp,
  row_diff_exclude_columns [first_seen_at],
  columns (
    booking_id (audits [not_null, unique]),
    status (audits [accepted_values (values [paid, refunded])]),
    passengers (audits [in_range (low 1, high 9)]),
  ),
);

SELECT *, changed_at AS first_seen_at FROM __ref("stg_bookings")
