MODEL (
  description "Scans by gate and hour, worked out a week at a time.",
  incremental_strategy delete_insert,
  incremental_mode microbatch,
  batch_size 7d,
  cursor hour,
  cursor_type timestamp,
  cursor_grain hour,
  cursor_inputs (boardings scanned_at),
  replay_on_change bounded-14d,
);

SELECT date_trunc('hour', scanned_at) AS hour, gate, count(*) AS scans
FROM __ref("boardings")
GROUP BY ALL
