TEST (
  mode udf,
  parameters (departed string, minutes integer),
  cases (
    early (departed "2026-06-01 07:55", minutes 0),
    late (departed "2026-06-01 08:12", minutes 12),
    cancelled (departed null, minutes null),
  ),
);

WITH __udf_actual__ AS (
  SELECT __udf("delay_minutes")(TIMESTAMP '2026-06-01 08:00', @param("departed")::TIMESTAMP) AS delay
),
__udf_expected__ AS (SELECT @param("minutes") AS delay)
