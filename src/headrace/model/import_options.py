"""What a user can ask of an import."""

from msgspec import Struct

from headrace.model.csv_options import CsvOptions
from headrace.model.schema import Partition


class ImportOptions(Struct, frozen=True):
    csv: CsvOptions = CsvOptions()
    #: The table to read of a DuckDB file.
    from_table: str | None = None
    #: Of a new table. By default none, or that of the Iceberg table that is its first source.
    partitioning: tuple[Partition, ...] | None = None
    #: Whether a file is read even if the table has its content.
    duplicates: bool = False
    #: Whether the files give only their columns.
    schema_only: bool = False
    #: Whether a column that the table lacks is added. If not, it is an error.
    adds_columns: bool = True
    #: Whether a merge may combine these rows with others that were appended to the table.
    plain_append: bool = False
