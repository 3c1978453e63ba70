MODEL (
  description "The office corrects its log for two days, so those are redone.",
  incremental_strategy delete_insert,
  cursor scheduled_at,
  cursor_type timestamp,
  cursor_grain day,
  lookback 2d,
  replay_on_change full,
  columns (
    sailing_id (audits [unique]),
    delay (audits [in_range (low 0, high 120, severity warn)]),
  ),
);

SELECT *, @py.is_late("delay") AS is_late FROM __ref("stg_sailings")
