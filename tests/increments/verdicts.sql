-- Each case is a title, what changes with the verdict for it, and a query. `+t` adds rows to t, and
-- `~t` also removes some. A verdict is a method, or the reason to run whole with the text it points at.
-- The tables are t(id, k, v, f, l), u(k, name, w) and e(id, k, v); the view tv doubles t's v.

-- filters and expressions | ~t: rows
SELECT id, v * 2 AS twice, twice + 1 AS more, f FROM t WHERE k > 1;
-- a view | ~t: rows
SELECT * EXCLUDE (l) FROM tv;
-- COLUMNS | ~t: rows
SELECT COLUMNS('^(id|v)$') + 1 FROM t;
-- only floats | ~t: rows
SELECT f FROM t;
-- UNNEST | ~t: rows
SELECT id, unnest(l) AS item FROM t;
-- UNNEST in FROM, with ordinality | ~t: rows
SELECT id, item, n FROM t, unnest(l) WITH ORDINALITY AS x(item, n);
-- UNPIVOT | ~t: rows
UNPIVOT (SELECT id, k, v FROM t) ON k, v;
-- UNION ALL with a constant branch and a total | ~t: rows | ~u: aggregate at sum
SELECT id, v FROM t UNION ALL SELECT 0, 0 UNION ALL SELECT sum(w)::INT, max(w) FROM u;
-- UNION ALL BY NAME | ~t ~u: rows
SELECT id, k FROM t UNION ALL BY NAME SELECT name, k FROM u;
-- inner join | ~t ~u: rows
SELECT id, name FROM t JOIN u USING (k);
-- self join | ~t: rows
SELECT a.id, b.id AS other FROM t a JOIN t b ON a.k = b.k AND a.id < b.id;
-- a CTE used twice | ~t: rows
WITH c(x, y) AS (SELECT id, k FROM t) SELECT a.x, b.x AS z FROM c a, c b WHERE a.y = b.y;
-- a CTE that hides a table | ~t: rows
WITH t AS (SELECT id + 1 AS id FROM t) FROM t;
-- a CTE in a subquery | ~t: rows
SELECT id FROM (WITH c AS (FROM t) FROM c);
-- a correlated CTE | ~t: subquery
SELECT id, (WITH c AS (SELECT w FROM u WHERE u.k = t.k) SELECT max(w) FROM c) AS w FROM t;
-- left join | ~t: rows | ~u: keys | ~t ~u: keys
SELECT id, name FROM t LEFT JOIN u ON t.k = u.k;
-- right join | ~u: rows | ~t ~u: keys
SELECT k, id, name FROM t RIGHT JOIN u USING (k);
-- a chain of left joins | ~u: keys | ~t ~u ~e: keys
SELECT t.id, name, e.v FROM t LEFT JOIN u ON t.k = u.k LEFT JOIN e ON e.k = u.w;
-- rows without a match | ~u: keys
SELECT t.* FROM t LEFT JOIN u ON t.k = u.k WHERE u.k IS NULL;
-- only the padded side is selected | ~u: join
SELECT name FROM t LEFT JOIN u ON t.k = u.k;
-- full join with USING | ~t ~u: keys
SELECT k, id, name FROM t FULL JOIN u USING (k);
-- full join with COALESCE | ~t ~u: keys
SELECT coalesce(t.k, u.k) AS k, id, name FROM t FULL JOIN u ON t.k = u.k;
-- full join whose key is not selected | ~t: keys | ~t ~u: join
SELECT id, name FROM t FULL JOIN u ON t.k = u.k;
-- COALESCE of two columns from one side of a full join | ~t: join
SELECT coalesce(t.k, e.k) AS k FROM t CROSS JOIN e FULL JOIN u ON t.k = e.k AND u.k = t.v;
-- a subquery by the name that DuckDB gives it | +t: aggregate
SELECT unnamed_subquery.n FROM (SELECT k, count(*) AS n FROM t GROUP BY k);
-- natural join | ~t ~u: keys
SELECT * FROM t NATURAL LEFT JOIN u;
-- semi join | ~t: rows | ~t ~u: keys
SELECT id FROM t SEMI JOIN u USING (k);
-- anti join | ~t: rows | ~t ~u: keys
SELECT id FROM t ANTI JOIN u ON t.k = u.k;
-- as-of join | ~t: rows | ~t ~e: keys
SELECT t.id, e.id AS latest FROM t ASOF LEFT JOIN e ON t.k = e.k AND t.id >= e.id;
-- lateral join | ~t: rows | ~u: keys
SELECT id, top FROM t, LATERAL (SELECT max(w) AS top FROM u WHERE u.k = t.k);
-- positional join | +t: row_order
SELECT id, name FROM t POSITIONAL JOIN u;
-- IN | ~t: rows | ~t ~u: keys
SELECT id FROM t WHERE k IN (SELECT k FROM u);
-- NOT IN, which one NULL empties | ~t: rows | +u: keys | ~u: keys
SELECT id FROM t WHERE v NOT IN (SELECT k FROM u);
-- ALL | ~u: keys
SELECT id FROM t WHERE v > ALL (SELECT w FROM u WHERE u.k = t.k);
-- NOT EXISTS under OR | ~t ~u: keys
SELECT id FROM t WHERE v = 1 OR NOT EXISTS (FROM u WHERE u.k = t.k);
-- a correlated count | ~t: rows | ~u: keys
SELECT id, (SELECT count(*) FROM u WHERE u.k = t.k) AS n FROM t;
-- the latest row by a subquery | ~e: keys
SELECT id, (SELECT v FROM e WHERE e.k = t.k ORDER BY e.id DESC LIMIT 1) AS v FROM t;
-- a subquery that bears on every row | ~t: rows | ~u: subquery at (SELECT avg
SELECT id FROM t WHERE v > (SELECT avg(w) FROM u);
-- an aggregate that belongs to the outer query | +t: aggregate
SELECT (SELECT max(t.v)) AS top FROM t;
-- sums | +t: sums | ~t: keys
SELECT k, count(*) AS n, sum(v) AS v, min(id) AS a, max(id) FILTER (v > 1) AS z FROM t GROUP BY k;
-- sums over a join, at the end of CTEs | +t +u: sums | ~t ~u: sums
WITH final AS (SELECT name, sum(v) AS v FROM t JOIN u USING (k) GROUP BY ALL) SELECT * FROM final;
-- sums without a key | +t: sums | ~t: sums
SELECT count(*) AS n, sum(v) AS v FROM t;
-- a minimum without a key, whose row may be gone | +t: sums | ~t: aggregate at count
SELECT count(*) AS n, min(v) AS v FROM t;
-- grouping by a position and an alias | +t: sums | ~t: keys
SELECT k % 2 AS odd, v + 1 AS next, count(*) AS n FROM t GROUP BY 1, next;
-- a column has the name of an alias | +t: aggregate
SELECT k % 2 AS k, count(*) AS n FROM t GROUP BY k;
-- a group's column is not selected | +t: keys
SELECT k, count(*) AS n FROM t GROUP BY k, v;
-- sums of floats | +t: keys
SELECT k, sum(v::DOUBLE) AS v FROM t GROUP BY k;
-- distinct counts | +t: keys
SELECT k, count(DISTINCT v) AS n FROM t GROUP BY k;
-- HAVING | +t: keys | ~t: keys
SELECT k, count(*) AS n FROM t GROUP BY k HAVING n % 2 = 0;
-- a macro that hides an aggregate | +t: aggregate at wavg
SELECT wavg(v, id) AS v FROM t;
-- ROLLUP | +t: aggregate
SELECT k, count(*) AS n FROM t GROUP BY ROLLUP (k);
-- an aggregate of aggregates | ~t: keys
SELECT k, max(n) AS n FROM (SELECT k, v, count(*) AS n FROM t GROUP BY ALL) GROUP BY k;
-- grouping by an aggregate | ~t: aggregate
SELECT n, count(*) AS ks FROM (SELECT k, count(*) AS n FROM t GROUP BY k) GROUP BY n;
-- a join with its own aggregate | ~t: keys
SELECT t.* FROM t JOIN (SELECT k, max(v) AS v FROM t GROUP BY k) g ON t.k = g.k AND t.v = g.v;
-- a list in no order | +t: row_order at list
SELECT k, list(k) AS ks FROM t GROUP BY k;
-- a list in order | ~t: keys
SELECT k, list(v ORDER BY v) AS vs FROM t GROUP BY k;
-- UNNEST of an aggregate | ~t: unnest at unnest
SELECT k, unnest(list(v ORDER BY v)[2:]) AS v FROM t GROUP BY k;
-- grouping by a float | +t: aggregate
SELECT abs(f) AS f, count(*) AS n FROM t GROUP BY 1;
-- grouping by an interval | +t: aggregate
SELECT to_days(v) AS days, count(*) AS n FROM t GROUP BY 1;
-- a collation | +t: collation
SELECT id FROM t JOIN u ON name COLLATE nocase = 'N1';
-- DISTINCT | ~t: keys
SELECT DISTINCT k, v FROM t;
-- DISTINCT ON | ~t: keys
SELECT DISTINCT ON (k) k, id FROM t ORDER BY k, id DESC;
-- DISTINCT ON an alias that hides a column | ~t: distinct
SELECT DISTINCT ON (k) v AS k, k AS old, id FROM t ORDER BY id;
-- UNION | ~t ~u: keys
SELECT k FROM t UNION SELECT k FROM u;
-- EXCEPT ALL | ~t ~u: keys
SELECT k FROM t EXCEPT ALL SELECT k FROM u;
-- INTERSECT | ~t ~e: keys
SELECT k, v FROM t INTERSECT SELECT k, v FROM e;
-- a running total | ~t: keys
SELECT id, k, sum(v) OVER w AS total FROM t WINDOW w AS (PARTITION BY k ORDER BY id);
-- a window over all rows | +t: window at rank
SELECT id, rank() OVER (ORDER BY id) AS n FROM t;
-- windows with nothing in common | +t: window
SELECT k, v, count(*) OVER (PARTITION BY k) AS a, count(*) OVER (PARTITION BY v) AS b FROM t;
-- numbers in no order | +t: row_order at row_number
SELECT k, row_number() OVER (PARTITION BY k) AS n FROM t;
-- QUALIFY | ~t: keys
SELECT * FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY id DESC) = 1;
-- the latest row by a subquery's window | ~t: keys
SELECT * EXCLUDE (n) FROM (SELECT *, rank() OVER (PARTITION BY k ORDER BY id DESC) AS n FROM t) WHERE n = 1;
-- REPLACE hides the key | ~t: window
SELECT * REPLACE (v AS k) FROM t QUALIFY rank() OVER (PARTITION BY t.k ORDER BY id) = 1;
-- RENAME swaps the key away | ~t: window
SELECT * RENAME (k AS v, v AS k) FROM t QUALIFY rank() OVER (PARTITION BY t.k ORDER BY id) = 1;
-- a final ORDER BY | +t: sums | ~t: keys
SELECT k, sum(v) AS total FROM t GROUP BY k ORDER BY sum(v) DESC NULLS FIRST, k;
-- ORDER BY a column that is not selected | +t: order_by
SELECT id FROM t ORDER BY v, id;
-- an ORDER BY within | +t: order_by
SELECT id + 1 AS id FROM (FROM t ORDER BY v, id);
-- the first rows | +t: keys | ~t: keys
SELECT id FROM t ORDER BY id DESC LIMIT 3;
-- one of the first rows goes, and the next is not known | +t: keys | ~t: limit at 3
SELECT id FROM t ORDER BY ALL LIMIT 3;
-- fewer rows than the limit | ~t: keys
SELECT k, count(*) AS n FROM t GROUP BY k ORDER BY n, k LIMIT 50;
-- OFFSET | +t: limit
SELECT id FROM t ORDER BY id LIMIT 3 OFFSET 1;
-- a percentage | +t: limit
SELECT id FROM t ORDER BY id LIMIT 50 PERCENT;
-- LIMIT in no order | +t: row_order
SELECT 1 AS one FROM t LIMIT 3;
-- WITHIN GROUP | +t: aggregate
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id) AS middle FROM t;
-- USING columns of two types | ~t ~u: keys
SELECT k, id, name FROM t LEFT JOIN (SELECT k::BIGINT AS k, name FROM u) USING (k);
-- a sample | +t: sample
SELECT id FROM t USING SAMPLE reservoir(100 PERCENT) REPEATABLE (1);
-- the clock | +t: volatile
SELECT id FROM t WHERE now() > '2000-01-01';
-- PIVOT | +t: pivot
FROM (SELECT k, v FROM t) PIVOT (count(*) FOR v IN (1, 2));
-- recursion | ~t: rows | +u: recursion
WITH RECURSIVE r(n) AS (SELECT min(w) FROM u UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT id, n FROM t JOIN r ON n = v;
-- groups of a lookup on the padded side | +u: sums
SELECT u.name, count(*) AS n FROM t LEFT JOIN u ON t.k = u.k GROUP BY u.name;
-- maxima by a lookup that changes with the facts | ~u +t: keys
WITH j AS (SELECT w, v FROM t LEFT JOIN u USING (k)) SELECT w, max(v) AS v FROM j GROUP BY w;
