SELECT status, @py.count_each("fare_class", ["adult", "child", "islander", "spring_saver"])
FROM __ref("bookings")
GROUP BY status
