MODEL (description "Paid bookings that were not scanned for a sailing that left.");

SELECT booking_id, sailing_id, passengers
FROM __ref("bookings")
SEMI JOIN __ref("departures") USING (sailing_id)
ANTI JOIN __ref("boardings") USING (booking_id)
WHERE status = 'paid'
