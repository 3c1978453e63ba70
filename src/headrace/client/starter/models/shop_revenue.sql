SELECT shop, count(*) AS orders, sum(amount) AS revenue
FROM orders
GROUP BY shop
