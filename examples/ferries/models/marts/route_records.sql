MODEL (
  description "Each route's busiest day, which stands even if its bookings are later refunded.",
  materialized keep_best,
  config (key route_id, score passengers),
);

SELECT route_id, day, passengers FROM __ref("route_days") ORDER BY route_id, day
