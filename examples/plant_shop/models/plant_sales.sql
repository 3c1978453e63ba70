MODEL (materialized table, tags [dashboard], description "What each plant has brought in.");

SELECT plant, sum(quantity)::BIGINT AS sold, sum(amount) AS revenue
FROM sales
GROUP BY plant
