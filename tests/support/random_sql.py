"""Random queries over relations with the columns k, a, b and f, and rows for those."""

JOINS = ("INNER", "LEFT", "RIGHT", "FULL")

# Each takes relations with the columns k, a, b and f, and gives another. {x} and {y} are any two
# of k, a and b.
ROW_BY_ROW = (
    "SELECT k, a + b AS a, b, -f AS f FROM {0} s WHERE {x} IS DISTINCT FROM 1",
    "SELECT * REPLACE (coalesce({y}, 0) AS a) FROM {0} s",
    "SELECT k, unnest(range(a % 3))::INT AS a, b, f FROM {0} s",
    "FROM {0} s UNION ALL FROM {1} s",
    "SELECT s.k, s.a, t.b, t.f FROM {0} s JOIN {1} t ON s.{x} = t.{y}",
    "WITH c AS (FROM {0} s) SELECT s.k, t.a, s.b, s.f FROM c s, c t WHERE s.{x} = t.{y}",
)
#: These keep k as a key, however they are nested.
KEY_BY_KEY = (
    "SELECT k, count(*)::INT AS a, max(b) AS b, 0::DOUBLE AS f FROM {0} s GROUP BY k",
    "SELECT k, a, sum(b)::INT AS b, count(f)::DOUBLE AS f FROM {0} s GROUP BY ALL HAVING count(*) < 3",
    "SELECT DISTINCT k, a, b, 1::DOUBLE AS f FROM {0} s",
    "SELECT k, a, (sum(b) OVER (PARTITION BY k ORDER BY a))::INT AS b, f FROM {0} s",
    "FROM {0} s QUALIFY rank() OVER (PARTITION BY k ORDER BY {x} DESC) = 1",
    "SELECT k, s.a, t.b, s.f FROM {0} s {join} JOIN {1} t USING (k)",
    "FROM {0} s {filter} JOIN {1} t USING (k)",
    "FROM {0} s WHERE {negation} EXISTS (FROM {1} t WHERE t.k = s.k AND t.a >= s.{x})",
    "SELECT *, 0::DOUBLE AS f FROM (SELECT k, a, b FROM {0} s {operation} SELECT k, a, b FROM {1} s)",
    "SELECT * FROM {0} s WHERE {x} > 0",
)
ANYTHING = (
    *ROW_BY_ROW,
    *KEY_BY_KEY,
    "SELECT k, a + 1 AS z, z * 2 AS b, f FROM {0} s WHERE z > 1",
    "SELECT a AS k, b AS a, k AS b, f FROM {0} s",
    "SELECT s.k, t.a, s.b, t.f FROM {0} s {join} JOIN {1} t ON s.{x} = t.{y} AND s.k <= t.k",
    "SELECT s.k, t.a, s.b, t.f FROM {0} s {join} JOIN {1} t ON s.k = t.k AND s.{x} = t.{y}",
    "SELECT coalesce(s.k, t.k) AS k, s.a, t.b, t.f FROM {0} s FULL JOIN {1} t ON s.k = t.k",
    "SELECT k, s.a, u.b, t.f FROM {0} s {join} JOIN {1} t USING (k) FULL JOIN q u USING (k)",
    "SELECT s.k, t.a, u.b, s.f FROM {0} s {join} JOIN {1} t ON s.k = t.k LEFT JOIN r u ON u.k = t.{x}",
    "FROM {0} s {filter} JOIN {1} t ON s.k = t.{x} AND s.{y} <> t.b",
    "FROM {0} s WHERE {x} {negation} IN (SELECT {y} FROM {1} t)",
    "FROM {0} s WHERE a = 0 OR {x} >= ALL (SELECT {y} FROM {1} t WHERE t.k = s.k)",
    "SELECT k, a, (SELECT count(*)::INT FROM {1} t WHERE t.{x} = s.{y}) AS b, f FROM {0} s",
    "SELECT k, (SELECT max(a) FROM {1} t WHERE t.k = s.k) AS z, b, f FROM {0} s WHERE b > 0",
    "SELECT s.k, s.a, t.b, s.f FROM {0} s, (SELECT min(b) AS b FROM {1} u WHERE u.k = s.{x}) t",
    "SELECT s.k, s.a, t.a AS b, s.f FROM {0} s ASOF LEFT JOIN {1} t ON s.k = t.k AND s.a >= t.a",
    "SELECT {x} % 2 AS k, min(a) AS a, max(b) AS b, 0::DOUBLE AS f FROM {0} s GROUP BY 1",
    "SELECT k, a, (count(*) OVER (PARTITION BY {x}, {y}))::INT AS b, f FROM {0} s",
    "SELECT DISTINCT ON ({x}) k, a, b, 0::DOUBLE AS f FROM {0} s ORDER BY k, a, b",
    "SELECT k, a, b, 0::DOUBLE AS f FROM {0} s ORDER BY ALL LIMIT 4",
)
SUMS = "SELECT k, count(a) AS n, sum(a) AS a, min(b) AS b FROM {0} s GROUP BY k"
TOTALS = (
    "SELECT t.b, sum(s.a - 1) AS a, max(s.k + t.k) AS k FROM p s JOIN q t USING (b) GROUP BY ALL"
)


def random_relation(rng, forms, depth, tables):
    if not depth:
        return rng.choice(tables)
    inputs = [
        random_relation(rng, forms, below, tables) for below in (depth - 1, rng.randrange(depth))
    ]
    rng.shuffle(inputs)
    sql = rng.choice(forms).format(
        *inputs,
        x=rng.choice("kab"),
        y=rng.choice("kab"),
        join=rng.choice(JOINS),
        filter=rng.choice(("SEMI", "ANTI")),
        negation=rng.choice(("", "NOT")),
        operation=rng.choice(("UNION", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL")),
    )
    return f"(FROM ({sql}) named(k, a, b, f))" if " AS z" in sql else f"({sql})"


def random_rows(rng, count):
    floats = ("'nan'", "'-0.0'", "0", "1.5", "NULL")
    rows = [
        f"({rng.choice([*range(6), 'NULL'])}::INT, {rng.choice([*range(4), 'NULL'])}::INT, "
        f"{rng.randrange(3)}, {rng.choice(floats)}::DOUBLE)"
        for _ in range(count or 1)
    ]
    rows += rows[: rng.randrange(2)]
    return f"FROM (VALUES {', '.join(rows)}) v(k, a, b, f) WHERE {count > 0}"
