MODEL (materialized table, tags [dashboard], description "Orders and revenue by day.");

SELECT day, count(DISTINCT order_id) AS orders, sum(amount) AS revenue
FROM sales
GROUP BY day
