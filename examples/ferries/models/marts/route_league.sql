MODEL (description "Routes by revenue.", tags [finance]);

SELECT route, miles, sum(passengers)::BIGINT AS passengers, sum(revenue) AS revenue, on_time_share
FROM __ref("route_days")
JOIN __ref("crossings") USING (route_id)
JOIN __ref("punctuality") USING (route_id)
GROUP BY ALL
ORDER BY revenue DESC
