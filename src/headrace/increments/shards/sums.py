"""A query as partial sums, which tasks compute over shards and the last tasks add up."""

from contextlib import suppress
from dataclasses import dataclass

from headrace.core.names import quote
from headrace.engine.errors import QueryError
from headrace.sql.partial_sums import TOTALS
from headrace.sql.reads import SourceRead, showing
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.splitting import Combiner, Splitter


@dataclass(frozen=True, eq=False)
class PartialSums:
    #: Of the query that gives them.
    splitter: Splitter
    combiners: tuple[Combiner | None, ...]
    #: Of what is done with the totals, unless they are the result.
    rest: Splitter | None = None

    @classmethod
    def of(cls, query: Splitter, read: SourceRead) -> "PartialSums":
        """Over the rows that come of one read. Raises RunWhole.

        Floats are added up in parts, as DuckDB's own threads do.
        """
        with suppress(RunWhole):
            return cls(query, query.combiners(read, floats=True))
        with suppress(QueryError):  # An alias is named where its SELECT has been taken apart.
            sums, rest = query.in_two_stages(read)
            if [each.type for each in rest.columns] == [each.type for each in query.columns]:
                return cls(sums, sums.combiners(read, floats=True), rest)
        raise RunWhole(WholeReason.AGGREGATE)

    @property
    def needs_all_totals(self) -> bool:
        """Whether one task must finish the query, as for a window over the totals."""
        try:
            if self.rest:
                self.rest.by_rows([TOTALS])
        except RunWhole:
            return True
        return False

    @property
    def key(self) -> tuple[str, ...]:
        pairs = zip(self.splitter.columns, self.combiners, strict=True)
        return tuple(quote(column.name) for column, combiner in pairs if not combiner)

    def finished(self, source: str) -> str:
        """The query's rows for some keys, from a table with all partial sums for those keys."""
        values = (
            f"{combiner.function if combiner else ''}(part.{quote(column.name)})::{column.type} "
            f"AS {quote(column.name)}"
            for column, combiner in zip(self.splitter.columns, self.combiners, strict=True)
        )
        groups = ", ".join(f"part.{name}" for name in self.key) or "()"
        totals = f"SELECT {', '.join(values)} FROM {source} part GROUP BY {groups}"
        return showing(self.rest.sql, {TOTALS: totals}) if self.rest else totals
