MODEL (description "Passengers on days with gusts of 25 knots or more.");

SELECT day, knots, sum(passengers)::BIGINT AS passengers
FROM __source("winds")
JOIN __ref("route_days") USING (day)
WHERE knots >= 25
GROUP BY ALL
