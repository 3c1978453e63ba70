"""Pairing the tables and columns of two commits across the renames that were made between them."""

from collections.abc import Collection

from msgspec.structs import replace

from headrace.core.names import TableName, fold
from headrace.lake.format.objects import FormerNames, TableVersion
from headrace.lake.versioning.renames import with_column_names
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.differences import ColumnChange, TableChange
from headrace.pipeline.schema import by_name


class Counterparts:
    """For each name of the new commit, what the old one has to compare it with."""

    def __init__(self, old: Snapshot, new: Snapshot, differing: Collection[TableName]) -> None:
        self.old, self.new = old, new
        found = {name: origin for name in differing if (origin := self._origin(name, differing))}
        #: A table that took the place of another is compared with that one, whose rows are gone.
        self._origins = {
            name: origin
            for name, origin in found.items()
            if not old.entry(name) or name in found.values()
        }

    def old_name(self, name: TableName) -> TableName:
        return self._origins.get(name, name)

    def new_name(self, name: TableName) -> TableName:
        """A name that the new commit has stays, even if a table was renamed from it."""
        successors = (new for new, origin in self._origins.items() if origin == name)
        return name if self.new.entry(name) else next(successors, name)

    def old_version(self, name: TableName) -> TableVersion | None:
        """Its columns have their new names."""
        version = self._stored(name)
        names = {fold(old): new for new, old in self._columns(name).items()}
        return with_column_names(version, names) if version and names else version

    def with_renames(self, name: TableName, change: TableChange) -> TableChange:
        columns = {fold(each.name): each for each in change.columns}
        for new, old in self._columns(name).items():
            version = self.new.get(name)
            assert version
            kept = by_name(version.columns)[fold(new)].type
            column = columns.get(fold(new), ColumnChange(new, kept, kept))
            columns[fold(new)] = replace(column, renamed_from=old)
        origin = self._origins.get(name)
        return replace(
            change, columns=tuple(columns.values()), renamed_from=str(origin) if origin else None
        )

    def _stored(self, name: TableName) -> TableVersion | None:
        is_vacated = name not in self._origins and name in self._origins.values()
        return None if is_vacated else self.old.get(self.old_name(name))

    def _origin(self, name: TableName, differing: Collection[TableName]) -> TableName | None:
        former = _former(self.new.get(name)).tables
        if former == _former(self.old.get(name)).tables:
            return None
        origin = next((each for each in reversed(former) if self.old.entry(each)), None)
        return origin if origin != name and origin in differing else None

    def _columns(self, name: TableName) -> dict[str, str]:
        """The old name of each renamed column, by its new one. A view is compared by its SQL."""
        before, after = self._stored(name), self.new.get(name)
        if not before or not after or before.view or after.view:
            return {}
        origins = {key: column.name for key, column in by_name(before.columns).items()}
        for old, new in _former(after).columns:
            is_recent = (old, new) not in _former(before).columns
            if is_recent and fold(old) in origins and fold(new) not in origins:
                origins[fold(new)] = origins.pop(fold(old))
        return {
            column.name: origins[key]
            for key, column in by_name(after.columns).items()
            if fold(origins.get(key, key)) != key
        }


def _former(version: TableVersion | None) -> FormerNames:
    return (version and version.former) or FormerNames()
