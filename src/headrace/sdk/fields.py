"""Schema classes and the types of their fields."""

from dataclasses import dataclass


class FieldType:
    """The type of a column."""


class Any(FieldType):
    """Whatever type the column has."""


class Bool(FieldType):
    """Arrow's bool."""


class Int32(FieldType):
    """Arrow's int32."""


class Int64(FieldType):
    """Arrow's int64."""


class Float64(FieldType):
    """Arrow's float64."""


class String(FieldType):
    """Arrow's string."""


class Binary(FieldType):
    """Arrow's binary."""


class Date32(FieldType):
    """Arrow's date32."""


class Date64(FieldType):
    """Arrow's date64. The lake and SQL hold it as a date."""


class TimestampMicro(FieldType):
    """Arrow's timestamp[us], with no zone."""


class TimestampNano(FieldType):
    """Arrow's timestamp[ns], with no zone."""


class TimestampMicroUTC(FieldType):
    """Arrow's timestamp[us, UTC]. The zone that it was written in is not kept."""


class TimestampNanoUTC(FieldType):
    """Arrow's timestamp[ns, UTC]. The zone that it was written in is not kept."""


class _Parameterized(FieldType):
    def __class_getitem__(cls, arguments: object) -> type[FieldType]:
        return cls


class Decimal(_Parameterized):
    """An exact number: `Decimal[12, 2]` has twelve digits, two of them after the point."""


class List(_Parameterized):
    """A list of one field type: `List[String]`."""


class Struct(_Parameterized):
    """The fields of a schema class in one column: `Struct[Address]`."""


class TableSchema:
    """The base of a class whose annotated attributes are a table's columns."""

    def __class_getitem__(cls, attribute: str) -> FieldType:
        """A field by its attribute's name, for `TableField(lineage=...)`."""
        return FieldType()


@dataclass(frozen=True)
class TableField:
    """More about a column: `Annotated[Int64, TableField(doc="...")]`.

    Args:
        name: The column's name, where it cannot be the attribute's.
        doc: What the column means. It is stored with the table.
        lineage: The field that it comes from: `Schema["attribute"]` or `"table['column']"`.
        nullable: False refuses NULL.
        renamed_from: The name under which a table with history has it so far.
    """

    name: str | None = None
    doc: str | None = None
    lineage: FieldType | str | None = None
    nullable: bool | None = None
    renamed_from: str | None = None
