"""Periods whose input rows had aged out before the table began to keep them.

A table has such periods if an earlier release built it, if rows were imported into it, or if its
model has begun to read a column that was left out of the aged rows. They
cannot be computed again, so they are never replaced unless the user asks for that.
"""

from typing import NamedTuple

from headrace.core.errors import DataError, listed
from headrace.increments.cursors.schedule import Schedule
from headrace.increments.cursors.situation import Split
from headrace.increments.cursors.values import VALUE, Values
from headrace.pipeline.nodes import label


class Protected(NamedTuple):
    #: The values whose rows must stay in this build.
    skipped: Values
    #: Those of them to which an append adds the rows that they lack.
    grown: Values
    #: The inherited values after it.
    inherited: Values


class Inherited:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._sets = schedule, schedule.sets
        self._incomplete = self._lacking_columns()
        known = self._sets.load(schedule.situation.progress.inherited)
        self.values = self._sets.united(known, self._incomplete)

    def _lacking_columns(self) -> Values:
        """The values whose aged rows lack a column. Raises if they may bear on other values."""
        schedule, situation, found = self._schedule, self._schedule.situation, []
        for table, each in situation.inputs.items():
            is_placed = situation.split in (Split.PROVED, Split.BATCHES)
            expressions = schedule.expressions(table) if is_placed else []
            if each.lacking and expressions and each.aged and each.is_reshaped:
                found += [self._sets.select(value, each.aged) for value in expressions]
            elif each.lacking and not schedule.is_backfill:
                raise DataError(
                    f"{situation.name} now reads {listed(each.lacking)} of {label(table)}, which "
                    "the lake did not keep of the rows that have left it. Load those rows into it "
                    "again, take the values as NULL by building with --start-cursor, or start "
                    "anew with --full-refresh."
                )
        return self._sets.of(*found)

    def protect(self, differing: Values, value: str, old: str, new: str, extra: str) -> Protected:
        """Raises if new rows have come for a period whose other input rows are unknown.

        Args:
            differing: The values at which the model's rows are not the table's.
            value: The cursor's value in the rows of the three SELECTs.
            old: The table's rows that the model has run for.
            new: The model's rows.
            extra: The old rows that are not among the new.
        """
        sets, schedule, situation = self._sets, self._schedule, self._schedule.situation
        if not self.values and not situation.is_adopted:
            return Protected(sets.none, sets.none, sets.none)
        given = sets.of(sets.select(value, new))
        unexplained = sets.of(sets.select(value, extra))
        inherited, hit = self.values, schedule.hit
        if situation.is_adopted:
            found, newest = self._found(value, old, new, given, unexplained)
            inherited, hit = sets.united(inherited, found), sets.united(hit, newest)
        at_stake = sets.where(inherited, f"{differing.has(VALUE)} AND {unexplained.has(VALUE)}")
        is_asked = schedule.is_backfill or any(x.is_restated for x in situation.inputs.values())
        replaced = sets.where(at_stake, given.has(VALUE)) if is_asked else sets.none
        at_stake = sets.without(at_stake, replaced)
        short = sets.where(at_stake, f"{hit.has(VALUE)} AND {given.has(VALUE)}")
        is_row_wise = bool(situation.origins and situation.origins.is_row_wise)
        if situation.spec.strategy == "merge" and (is_row_wise or not situation.origins):
            at_stake = sets.none  # It adds and updates by key, and needs no other rows for that.
        elif short and (situation.spec.strategy != "append" or not self._adds_rows):
            raise DataError(
                f"The rows of {situation.name} for {sets.words(short)} come partly of input rows "
                "that aged out before the table began to keep them, or all the columns that it now "
                "reads, so they cannot be computed again. Load that period whole into the input, "
                "or replace it with what is known by naming it in --start-cursor and --end-cursor."
            )
        explained = sets.without(given, unexplained)
        if not is_row_wise and not is_asked:  # A sum of NULLs is no proof of a whole period.
            explained = sets.without(explained, self._incomplete)
        left = sets.without(inherited, sets.united(replaced, explained))
        return Protected(at_stake, short, left)

    @property
    def _adds_rows(self) -> bool:
        """Whether new input rows may be taken to give new rows, and to change no old ones."""
        origins = self._schedule.situation.origins
        return not origins or origins.is_row_wise

    def _found(
        self, value: str, old: str, new: str, given: Values, unexplained: Values
    ) -> tuple[Values, Values]:
        """The values that the inputs may not hold whole, and those of them that are still open."""
        sets, schedule, situation = self._sets, self._schedule, self._schedule.situation
        known = sets.of(*schedule.held(with_aged=True)) if situation.origins else sets.none
        gone = sets.without(sets.of(schedule.stored), sets.united(schedule.produced, known))
        is_append = situation.spec.strategy == "append"
        if not gone and not is_append:
            return sets.none, sets.none
        shrunk = sets.of(
            f"SELECT {VALUE} FROM (SELECT *, 1 AS n FROM ({sets.select(value, old)}) "
            f"UNION ALL SELECT *, -1 FROM ({sets.select(value, new)})) GROUP BY 1 HAVING sum(n) > 0"
        )
        # The lowest period that the inputs reach may have aged out in part.
        lowest = f"{VALUE} = {sets.extreme('min', schedule.produced.sql) or 'NULL'}"
        is_doubtful = f"{lowest} AND ({unexplained.has(VALUE)} OR NOT {given.has(VALUE)})"
        first = sets.of(schedule.stored, where=is_doubtful) if gone else sets.none
        is_open = f"{VALUE} >= {schedule.recent or 'NULL'} AND {given.has(VALUE)}"
        if is_append:
            cut = sets.where(shrunk if situation.is_outdated else unexplained, is_open)
        else:  # An open period is redone, unless the inputs begin in the middle of it.
            begins = " UNION ALL ".join(
                sets.select(schedule.axis.value(each.cursor), each.rows)
                for each in situation.inputs.values()
            )
            start = sets.extreme("min", begins) if begins else None
            cut = sets.where(first, f"{is_open} AND {VALUE} < {start or 'NULL'}")
        closed = sets.where(sets.united(shrunk, first), f"({is_open}) IS NOT TRUE")
        return sets.united(gone, closed, cut), cut
