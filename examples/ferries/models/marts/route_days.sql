SELECT
  route_id,
  scheduled_at::DATE AS day,
  sum(passengers)::BIGINT AS passengers,
  sum(revenue) AS revenue
FROM __ref("sailing_loads")
GROUP BY ALL
