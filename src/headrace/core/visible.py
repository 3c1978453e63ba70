"""A value as text in which no two values look alike."""


def visible(value: str | None) -> str:
    """NULL is `NULL`. Text that could be mistaken is quoted, and what cannot be seen is escaped."""
    if value is None:
        return "NULL"
    is_plain = value.isprintable() and value == value.strip() and not value.startswith("'")
    if is_plain and value not in ("", "NULL"):
        return value
    inner = "".join(c if c.isprintable() and c != "\\" else repr(c)[1:-1] for c in value)
    return "'" + inner.replace("'", "''") + "'"
