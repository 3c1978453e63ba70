MODEL (
  description "Each route, with its name and length.",
  contract enforced,
  columns (
    route_id (type INTEGER, nullable false, audits [unique]),
    route (type VARCHAR, nullable false),
    miles (type DOUBLE, description "Nautical, in a straight line."),
  ),
);

SELECT
  route_id::INTEGER AS route_id,
  a.name || ' to ' || b.name AS route,
  round(__udf("sea_miles")(a.latitude, a.longitude, b.latitude, b.longitude), 1) AS miles
FROM __seed("routes")
JOIN __seed("ports") a ON a.port_code = from_port
JOIN __seed("ports") b ON b.port_code = to_port
