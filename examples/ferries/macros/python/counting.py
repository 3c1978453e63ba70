def count_each(column: str, values: list[str]) -> str:
    """A column of counts for each value."""
    return ", ".join(f"count(*) FILTER ({column} = '{value}') AS {value}" for value in values)


def is_late(ctx, minutes: str) -> str:
    return f"({minutes} > {ctx.vars['late_minutes']})"
