TEST (mode udf, tolerance 0.1);

WITH __udf_actual__ AS (SELECT __udf("sea_miles")(56, -6, 57, -6) AS miles),
__udf_expected__ AS (SELECT 60 AS miles)
