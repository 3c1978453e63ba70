MODEL (
  description "When each fare held. One that leaves the list is closed.",
  snapshot_strategy check,
  unique_key [fare_class],
  check_columns [price],
  observed_at listed_on,
  invalidate_hard_deletes true,
);

SELECT * FROM __ref("stg_fares")
