from typing import Annotated

import pyarrow
import pyarrow.compute as pc

import headrace


class Ranking(headrace.TableSchema):
    shop: headrace.String
    revenue: headrace.Float64
    share: Annotated[headrace.Float64, headrace.TableField(doc="Of all revenue, from 0 to 1.")]


@headrace.model()
def shop_ranking(
    shops: Annotated[pyarrow.Table, headrace.Model("shop_revenue")],
) -> Annotated[pyarrow.Table, Ranking]:
    """Shops by revenue, highest first."""
    revenue = shops["revenue"].cast(pyarrow.float64())
    share = pc.round(pc.divide(revenue, pc.sum(revenue)), 3)
    print(f"ranking {shops.num_rows} shops")
    ranking = pyarrow.table({"shop": shops["shop"], "revenue": revenue, "share": share})
    return ranking.sort_by([("revenue", "descending")])


@headrace.expectation()
def shares_add_up(ranking: Annotated[pyarrow.Table, headrace.Model("shop_ranking")]) -> bool:
    return abs(sum(ranking["share"].to_pylist()) - 1) < 0.01
