FUNCTION (
  description "Leaving early is no delay, and not leaving is NULL.",
  arguments (scheduled TIMESTAMP, departed TIMESTAMP),
  returns BIGINT,
);

CASE WHEN departed < scheduled THEN 0 ELSE date_diff('minute', scheduled, departed) END
