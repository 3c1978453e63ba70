TEST (mode macro);

WITH __macro_actual__ AS (SELECT @sql.money(1999) AS price),
__macro_expected__ AS (SELECT 19.99 AS price)
