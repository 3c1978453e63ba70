AUDIT (severity error);

SELECT *
FROM (SELECT sum(revenue) AS reported FROM __ref("route_league")),
  (SELECT sum(price) AS paid FROM __ref("bookings") WHERE status = 'paid')
WHERE reported IS DISTINCT FROM paid
