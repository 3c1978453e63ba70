"""The 22 questions of TPC-H in our own SQL, and tiny tables on which each of them finds rows."""

from datetime import date
from decimal import Decimal

_DAYS = [date(year, month, 10) for year in (1994, 1995, 1996) for month in (2, 9)]
_MONEY = [Decimal(n) for n in (-5, 10, 40, 90, 300)]
_RATES = [Decimal(n) / 100 for n in (2, 5, 6, 7)]
_TEXT = ["x", "y", "z"]
_NATIONS = ["FRANCE", "GERMANY", "BRAZIL"]

#: Each table's number of rows, and the values of its columns. A range numbers the rows.
TABLES = {
    "region": (2, {"r_regionkey": range(2), "r_name": ("EUROPE", "AMERICA"), "r_comment": _TEXT}),
    "nation": (
        3,
        {"n_nationkey": range(3), "n_name": tuple(_NATIONS), "n_regionkey": (0, 0, 1)}
        | {"n_comment": _TEXT},
    ),
    "supplier": (
        9,
        {"s_suppkey": range(9), "s_name": list("abcdefgh"), "s_address": _TEXT}
        | {"s_nationkey": (0, 1, 2), "s_phone": _TEXT, "s_acctbal": _MONEY}
        | {"s_comment": ["x", "y", "Customer Complaints"]},
    ),
    "customer": (
        30,
        {"c_custkey": range(30), "c_name": list("abcdefgh"), "c_address": _TEXT}
        | {"c_nationkey": [0, 1, 2], "c_phone": ["13-1", "31-2", "40-3"], "c_acctbal": _MONEY}
        | {"c_mktsegment": ["BUILDING", "x"], "c_comment": _TEXT},
    ),
    "part": (
        24,
        {"p_partkey": range(24), "p_name": ["forest green", "red"], "p_mfgr": _TEXT}
        | {"p_brand": ["Brand#12", "Brand#23"], "p_type": ["PROMO BRASS", "ECONOMY STEEL"]}
        | {"p_size": [3, 15], "p_container": ["SM BOX", "MED BOX"], "p_retailprice": _MONEY}
        | {"p_comment": _TEXT},
    ),
    "partsupp": (
        72,
        {"ps_partkey": range(24), "ps_suppkey": [*range(9)], "ps_availqty": [1, 20, 500]}
        | {"ps_supplycost": _MONEY, "ps_comment": _TEXT},
    ),
    "orders": (
        120,
        {"o_orderkey": range(120), "o_custkey": [*range(18)], "o_orderstatus": ["F", "O"]}
        | {"o_totalprice": _MONEY, "o_orderdate": _DAYS, "o_orderpriority": ["1-URGENT", "5-LOW"]}
        | {"o_clerk": _TEXT, "o_shippriority": [0, 1], "o_comment": ["x", "special requests"]},
    ),
    "lineitem": (
        400,
        {"l_orderkey": [*range(120)], "l_partkey": [*range(24)], "l_suppkey": [*range(9)]}
        | {"l_linenumber": [1, 2, 3], "l_quantity": [1, 12, 30, 50], "l_extendedprice": _MONEY}
        | {"l_discount": _RATES, "l_tax": _RATES, "l_returnflag": ["R", "N"]}
        | {"l_linestatus": ["F", "O"], "l_shipdate": _DAYS, "l_commitdate": _DAYS}
        | {"l_receiptdate": _DAYS, "l_shipinstruct": ["DELIVER IN PERSON", "NONE"]}
        | {"l_shipmode": ["MAIL", "SHIP", "AIR"], "l_comment": _TEXT},
    ),
}


def tpch_tables(rng):
    """By table, the values of each column. Those of a list are drawn, and the others go in turn."""
    return {
        table: {
            name: rng.choices(values, k=count)
            if isinstance(values, list)
            else [values[row % len(values)] for row in range(count)]
            for name, values in columns.items()
        }
        for table, (count, columns) in TABLES.items()
    }


_NET = "l_extendedprice * (1 - l_discount)"
_OFFERS = """partsupp, supplier, nation, region WHERE p_partkey = ps_partkey
    AND s_suppkey = ps_suppkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
    AND r_name = 'EUROPE'"""
_STOCK = """partsupp JOIN supplier ON ps_suppkey = s_suppkey
    JOIN nation ON s_nationkey = n_nationkey WHERE n_name = 'GERMANY'"""
QUERIES = [
    f"""SELECT l_returnflag, l_linestatus, sum(l_quantity) AS quantity, sum(l_extendedprice) AS base,
        sum({_NET}) AS net, sum({_NET} * (1 + l_tax)) AS charge, avg(l_quantity) AS mean_quantity,
        avg(l_extendedprice) AS mean_price, avg(l_discount) AS mean_discount, count(*) AS lines
    FROM lineitem WHERE l_shipdate <= DATE '1996-10-01' - INTERVAL 90 DAY
    GROUP BY l_returnflag, l_linestatus ORDER BY 1, 2""",
    f"""SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
    FROM part, {_OFFERS} AND p_size = 15 AND p_type LIKE '%BRASS'
        AND ps_supplycost = (SELECT min(ps_supplycost) FROM {_OFFERS})
    ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100""",
    f"""SELECT l_orderkey, sum({_NET}) AS revenue, o_orderdate, o_shippriority
    FROM customer JOIN orders ON c_custkey = o_custkey JOIN lineitem ON l_orderkey = o_orderkey
    WHERE c_mktsegment = 'BUILDING' AND o_orderdate < '1995-03-15' AND l_shipdate > '1995-03-15'
    GROUP BY ALL ORDER BY revenue DESC, o_orderdate, l_orderkey LIMIT 10""",
    """SELECT o_orderpriority, count(*) AS late FROM orders
    WHERE o_orderdate >= '1994-07-01' AND o_orderdate < '1994-10-01' AND EXISTS (
        SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
    GROUP BY 1 ORDER BY 1""",
    f"""SELECT n_name, sum({_NET}) AS revenue FROM customer, orders, lineitem, supplier, nation, region
    WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
        AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
        AND r_name = 'EUROPE' AND year(o_orderdate) = 1994
    GROUP BY n_name ORDER BY revenue DESC""",
    """SELECT sum(l_extendedprice * l_discount) AS revenue FROM lineitem
    WHERE year(l_shipdate) = 1994 AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    f"""SELECT seller, buyer, shipped, sum(volume) AS revenue FROM (
        SELECT s.n_name AS seller, c.n_name AS buyer, extract(year FROM l_shipdate) AS shipped,
            {_NET} AS volume
        FROM supplier, lineitem, orders, customer, nation s, nation c
        WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
            AND s_nationkey = s.n_nationkey AND c_nationkey = c.n_nationkey
            AND [seller, buyer] IN (['FRANCE', 'GERMANY'], ['GERMANY', 'FRANCE'])
            AND l_shipdate BETWEEN '1995-01-01' AND '1996-12-31')
    GROUP BY seller, buyer, shipped ORDER BY ALL""",
    f"""SELECT ordered, sum(CASE WHEN nation = 'BRAZIL' THEN volume ELSE 0 END) / sum(volume) AS share
    FROM (
        SELECT year(o_orderdate) AS ordered, {_NET} AS volume, s.n_name AS nation
        FROM part, supplier, lineitem, orders, customer, nation c, nation s, region
        WHERE p_partkey = l_partkey AND s_suppkey = l_suppkey AND l_orderkey = o_orderkey
            AND o_custkey = c_custkey AND c_nationkey = c.n_nationkey
            AND c.n_regionkey = r_regionkey AND r_name = 'AMERICA' AND s_nationkey = s.n_nationkey
            AND ordered IN (1995, 1996) AND p_type = 'ECONOMY STEEL') AS sales
    GROUP BY ordered ORDER BY ordered""",
    f"""WITH profit AS (
        SELECT n_name AS nation, year(o_orderdate) AS ordered,
            {_NET} - ps_supplycost * l_quantity AS amount
        FROM part, supplier, lineitem, partsupp, orders, nation
        WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey
            AND p_partkey = l_partkey AND o_orderkey = l_orderkey AND s_nationkey = n_nationkey
            AND p_name LIKE '%green%')
    SELECT nation, ordered, sum(amount) AS total FROM profit GROUP BY 1, 2 ORDER BY 1, 2 DESC""",
    f"""SELECT c_custkey, c_name, sum({_NET}) AS revenue, c_acctbal, n_name, c_address, c_phone, c_comment
    FROM customer, orders, lineitem, nation
    WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND c_nationkey = n_nationkey
        AND date_trunc('quarter', o_orderdate) = '1994-07-01' AND l_returnflag = 'R'
    GROUP BY ALL ORDER BY revenue DESC, c_custkey LIMIT 20""",
    f"""SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS worth FROM {_STOCK} GROUP BY ps_partkey
    HAVING worth > (SELECT sum(ps_supplycost * ps_availqty) * 0.01 FROM {_STOCK})
    ORDER BY worth DESC""",
    """SELECT l_shipmode, count(*) FILTER (o_orderpriority IN ('1-URGENT', '2-HIGH')) AS high,
        sum(CASE WHEN o_orderpriority NOT IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS low
    FROM orders JOIN lineitem ON o_orderkey = l_orderkey
    WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
        AND l_shipdate < l_commitdate AND year(l_receiptdate) = 1996
    GROUP BY l_shipmode ORDER BY l_shipmode""",
    """SELECT placed, count(*) AS customers FROM (
        SELECT c_custkey, count(o_orderkey) FROM customer
        LEFT JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
        GROUP BY c_custkey) AS counts (customer, placed)
    GROUP BY placed ORDER BY customers DESC, placed DESC""",
    f"""SELECT 100 * sum(if(p_type LIKE 'PROMO%', {_NET}, 0)) / sum({_NET}) AS promoted
    FROM lineitem, part WHERE l_partkey = p_partkey AND strftime(l_shipdate, '%Y-%m') = '1995-09'""",
    f"""WITH earned (supplier_key, total) AS (
        SELECT l_suppkey, sum({_NET}) FROM lineitem
        WHERE l_shipdate >= '1996-01-01' AND l_shipdate < '1996-04-01' GROUP BY l_suppkey)
    SELECT s_suppkey, s_name, s_address, s_phone, total FROM supplier, earned
    WHERE s_suppkey = supplier_key AND total = (SELECT max(total) FROM earned) ORDER BY s_suppkey""",
    """SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS suppliers FROM partsupp, part
    WHERE p_partkey = ps_partkey AND p_brand <> 'Brand#23' AND p_type NOT LIKE 'MEDIUM%'
        AND p_size IN (3, 9, 15) AND ps_suppkey NOT IN (
            SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
    GROUP BY p_brand, p_type, p_size ORDER BY suppliers DESC, p_brand, p_type, p_size""",
    """SELECT sum(l_extendedprice) / 7 AS yearly FROM lineitem, part
    WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
        AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey)""",
    """SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
    FROM customer, orders, lineitem WHERE c_custkey = o_custkey AND o_orderkey = l_orderkey
        AND o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY 1 HAVING sum(l_quantity) > 120)
    GROUP BY 1, 2, 3, 4, 5 ORDER BY o_totalprice DESC, o_orderdate LIMIT 100""",
    f"""SELECT sum({_NET}) AS revenue FROM lineitem JOIN part ON p_partkey = l_partkey
    WHERE l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON' AND (
        p_brand = 'Brand#12' AND p_container ^@ 'SM' AND l_quantity <= 12 AND p_size <= 5
        OR p_brand = 'Brand#23' AND p_container ^@ 'MED' AND l_quantity >= 10 AND p_size <= 15
        OR p_brand = 'Brand#34' AND p_container ^@ 'LG' AND l_quantity >= 20 AND p_size <= 15)""",
    """SELECT s_name, s_address FROM supplier, nation
    WHERE s_nationkey = n_nationkey AND n_name = 'FRANCE' AND s_suppkey IN (
        SELECT ps_suppkey FROM partsupp
        WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
            AND ps_availqty > (SELECT 0.5 * sum(l_quantity) FROM lineitem
                WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey AND year(l_shipdate) = 1994))
    ORDER BY s_name""",
    """SELECT s_name, count(*) AS waits FROM supplier, lineitem own, orders, nation
    WHERE s_suppkey = own.l_suppkey AND o_orderkey = own.l_orderkey AND o_orderstatus = 'F'
        AND own.l_receiptdate > own.l_commitdate AND s_nationkey = n_nationkey AND n_name = 'BRAZIL'
        AND EXISTS (FROM lineitem WHERE l_orderkey = own.l_orderkey AND l_suppkey <> own.l_suppkey)
        AND NOT EXISTS (FROM lineitem other WHERE other.l_orderkey = own.l_orderkey
            AND other.l_suppkey <> own.l_suppkey AND other.l_receiptdate > other.l_commitdate)
    GROUP BY s_name ORDER BY waits DESC, s_name LIMIT 100""",
    """SELECT country, count(*) AS customers, sum(c_acctbal) AS balance FROM (
        SELECT substring(c_phone FROM 1 FOR 2) AS country, c_acctbal FROM customer
        WHERE country IN ('13', '31') AND NOT EXISTS (FROM orders WHERE o_custkey = c_custkey)
            AND c_acctbal > (SELECT avg(c_acctbal) FROM customer
                WHERE c_acctbal > 0 AND c_phone.left(2) IN ('13', '31')))
    GROUP BY country ORDER BY country""",
]
