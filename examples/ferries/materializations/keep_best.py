import pyarrow


def materialize(
    new: pyarrow.Table, existing: pyarrow.Table | None, key: str, score: str
) -> pyarrow.Table:
    """Keep each key's best row ever. A tie goes to the older one."""
    best = {}
    for row in [*(existing.to_pylist() if existing else []), *new.to_pylist()]:
        if row[key] not in best or row[score] > best[row[key]][score]:
            best[row[key]] = row
    return pyarrow.Table.from_pylist(list(best.values()), new.schema)
