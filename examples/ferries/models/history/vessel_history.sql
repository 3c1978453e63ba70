MODEL (
  description "Each vessel, before and after its refits.",
  snapshot_strategy timestamp,
  unique_key [vessel_id],
  updated_at updated_at,
);

SELECT * FROM __ref("stg_vessels")
