"""`on_schema_change`: what happens to a table when its model's columns change."""

from msgspec.structs import replace

from headrace.core.errors import DataError, listed
from headrace.engine import types
from headrace.engine.conversion.casts import always_fits
from headrace.engine.conversion.widening import widened
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Columns, by_name
from headrace.pipeline.updates import SchemaChange
from headrace.write import writes
from headrace.write.schemas import evolved, with_columns


def reconciled(
    session: Session, table: TableVersion, columns: Columns, policy: SchemaChange, subject: object
) -> TableVersion:
    """The table with the schema that the policy gives it for rows of these columns."""
    old, new = by_name(table.columns), by_name(columns)
    retyped = {
        key for key in old.keys() & new.keys() if new[key].type not in (old[key].type, types.NULL)
    }
    changes = [
        *(f'"{column.name}" is new' for key, column in new.items() if key not in old),
        *(f'"{column.name}" is gone' for key, column in old.items() if key not in new),
        *(
            f'"{old[key].name}" was {old[key].type} and is {new[key].type}'
            for key in sorted(retyped)
        ),
    ]
    if policy == "fail" and changes:
        raise DataError(
            f"The columns of {subject} changed, which on_schema_change does not allow: "
            f"{listed(changes)}. Build it with --full-refresh."
        )
    if policy == "ignore":
        evolved(table.schema, columns, subject)  # It raises for a type that cannot be kept.
        return table
    if policy == "sync_all_columns":
        kept = [
            replace(column, type=_synced(column.type, new[key].type)) if key in retyped else column
            for key, column in old.items()
            if key in new
        ]
        schema = with_columns(table.schema, [*kept, *(new[key] for key in new if key not in old)])
    else:
        schema = evolved(table.schema, columns, subject)
    return writes.with_schema(session, table, schema, subject)


def _synced(old: str, new: str) -> str:
    """The new type, but a struct keeps the fields that it had, in their order."""
    united = widened(old, new) if types.parse(old).children else None
    return united if united and always_fits(new, united) else new
