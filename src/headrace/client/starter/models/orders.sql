SELECT order_id, ordered_on, shop, amount
FROM __source("raw_orders")
WHERE status = 'paid' AND amount >= $minimum_amount
