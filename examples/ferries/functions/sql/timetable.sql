FUNCTION (
  description "A route's sailings on one day.",
  arguments (wanted_route INTEGER, wanted_day DATE),
  returns table (sailing_id INTEGER, scheduled_at TIMESTAMP),
);

SELECT sailing_id, scheduled_at
FROM __ref("stg_sailings")
WHERE route_id = wanted_route AND scheduled_at::DATE = wanted_day
