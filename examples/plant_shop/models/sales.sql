MODEL (materialized table, description "One row for each plant on an order that was not refunded.");

SELECT orders.id AS order_id, orders.placed_at::DATE AS day, plants.name AS plant,
    line.quantity, line.quantity * line.price AS amount
FROM __source("order_lines") AS line
JOIN __source("orders") AS orders ON orders.id = line.order_id
JOIN __source("plants") AS plants ON plants.id = line.plant_id
WHERE NOT orders.refunded
