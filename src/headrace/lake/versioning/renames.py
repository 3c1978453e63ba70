"""A table version under another name, or with other names for its columns. No file changes."""

from collections.abc import Mapping

from msgspec.structs import replace

from headrace.core.names import TableName, fold
from headrace.lake.format.objects import FormerNames, InputHistory, TableVersion

#: New names of columns, by their folded old names.
ColumnNames = Mapping[str, str]


def moved(version: TableVersion, old: TableName) -> TableVersion:
    """The version to store under a new name."""
    former = version.former or FormerNames()
    tables = (*(name for name in former.tables if name != old), old)
    return replace(version, former=FormerNames(tables, former.columns))


def with_column_names(version: TableVersion, names: ColumnNames) -> TableVersion:
    """Each column keeps its field id, by which the files are read."""

    def new(name: str) -> str:
        return names.get(fold(name), name)

    columns = tuple(replace(column, name=new(column.name)) for column in version.columns)
    renamed = replace(
        version,
        schema=replace(version.schema, columns=columns),
        partitioning=tuple(replace(each, column=new(each.column)) for each in version.partitioning),
    )
    if not (progress := version.progress):
        return renamed
    if progress.content == version.content:
        progress = replace(progress, content=renamed.content)
    if last_result := progress.inputs.get(""):
        progress = replace(progress, inputs={"": history_with_names(last_result, names)})
    return replace(renamed, progress=progress)


def history_with_names(history: InputHistory, names: ColumnNames) -> InputHistory:
    """The rows that a model has kept of an input, after that input's columns were renamed."""
    return replace(
        history,
        seen=with_column_names(history.seen, names),
        aged=history.aged and with_column_names(history.aged, names),
        left_out=tuple(sorted(fold(names.get(key, key)) for key in history.left_out)),
    )
