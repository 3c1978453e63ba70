MODEL (materialized view, alias "crowded", description "For the harbour staff.");

SELECT * FROM __ref("sailing_loads") WHERE occupancy >= @@crowded_share
