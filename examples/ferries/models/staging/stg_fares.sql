SELECT listed_on, fare_class, @sql.money(price_cents) AS price FROM __source("fare_lists")
