"""Fitting columns to a contract, by the same rules at compile time and at run time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from headrace.core.errors import DataError, Problem
from headrace.core.names import fold, literal, quote
from headrace.engine.conversion.casts import always_fits, cast_column, is_castable, spelled
from headrace.engine.conversion.scalar_casts import Rounding
from headrace.engine.rows import Rows, selected
from headrace.engine.types import NULL, canonical
from headrace.pipeline.schema import Column, Columns, Contract, Field, by_name, no_such_column

_ROUNDING: dict[str, Rounding] = {"unrounded": "floats", "any": "fractions"}


class Projection(NamedTuple):
    """The select list that makes rows meet a contract, and the columns that it gives."""

    #: None if the rows meet it as they are.
    select: str | None
    columns: Columns
    #: Whether a value can still break the contract.
    depends_on_values: bool = False

    def of(self, sql: str) -> Rows:
        return Rows(selected(self.select, sql), self.columns)


def shape(
    subject: str, columns: Columns, contract: Contract | None, refuse_nulls: bool = False
) -> Projection:
    """Fit columns to a contract, or raise every mismatch. A column of type "" may have any."""
    if not contract:
        return Projection(None, columns)
    present = by_name(columns)
    if _only_names(contract) and all(fold(field.name) in present for field in contract.fields):
        return Projection(None, columns)
    if contract.may_lack:
        fields = tuple(field for field in contract.fields if fold(field.name) in present)
        contract = replace(contract, fields=fields)
    lacked = [f for f in contract.fields if contract.fills and fold(f.name) not in present]
    lacked_keys = by_name(lacked)
    given, columns = columns, (*columns, *(Column(field.name, NULL) for field in lacked))
    if problems := _mismatches(subject, columns, contract):
        raise DataError(*problems)
    found, declared = by_name(columns), by_name(contract.fields)
    order = list(declared | found if contract.ordered else found)
    rounding = _ROUNDING.get(contract.casts, "nothing")
    expressions, result, risky = [], [], False
    for key in order:
        column, field = found[key], declared.get(key)
        if not field and contract.others == "drop":
            continue
        name = field.name if field and contract.ordered else column.name
        wanted = (field and field.type) or column.type
        value = quote(column.name) if key not in lacked_keys else "NULL"
        if column.type and wanted != column.type:
            risky = risky or not always_fits(column.type, wanted, rounding)
            is_lacked = key in lacked_keys
            value = f"NULL::{wanted}" if is_lacked else cast_column(column, wanted, rounding)
        if refuse_nulls and field and field.nullable is False:
            message = f'Column "{name}" of {subject} holds NULL, but is declared nullable=False.'
            value = f"coalesce({value}, error({literal(message)}))"
        expressions.append(value if value == quote(name) else f"{value} AS {quote(name)}")
        result.append(
            Column(name, wanted, date64=field.date64 if field and field.type else column.date64)
        )
    unchanged = expressions == [quote(column.name) for column in given]
    return Projection(None if unchanged else ", ".join(expressions), tuple(result), risky)


def _only_names(contract: Contract) -> bool:
    """Whether the contract only requires columns to exist, as when it just attaches audits."""
    is_open = contract.others == "keep" and not (contract.ordered or contract.families)
    return is_open and not any(field.type or field.nullable is False for field in contract.fields)


def _mismatches(subject: str, columns: Sequence[Column], contract: Contract) -> list[Problem]:
    found, declared = by_name(columns), by_name(contract.fields)
    undeclared = [column for column in columns if fold(column.name) not in declared]
    problems = []
    for key, field in declared.items():
        if key not in found:
            missing = no_such_column(subject, field.name, columns)
            problems.append(Problem(missing, field.place))
        elif not _admits(contract, field, found[key]):
            message = (
                f'Column "{field.name}" of {subject} must be {spelled(field.type or "")}, but is '
                f"{spelled(found[key].type)}. Cast it, or change the declared type."
            )
            problems.append(Problem(message, field.place))
    if contract.others == "refuse" or contract.families:
        faults = (_undeclared(subject, column, contract) for column in undeclared)
        problems += map(Problem, filter(None, faults))
    return problems


def _undeclared(subject: str, column: Column, contract: Contract) -> str | None:
    """What is wrong with a column that has no field. Nothing, if it fits one family."""
    match [each for each in contract.families if re.fullmatch(each.pattern, column.name)]:
        case []:
            advice = "Declare it, or leave it out."
            return f'{subject} has a column "{column.name}" that is not declared. {advice}'
        case [family] if column.type in ("", canonical(family.type)):
            return None
        case [family]:
            return (
                f'Column "{column.name}" of {subject} is {spelled(column.type)}, but the columns '
                f'of "{family.name}" must be {family.type}. Cast it, or change the declared type.'
            )
    return f'Column "{column.name}" of {subject} fits several name patterns. Make them narrower.'


def _admits(contract: Contract, field: Field, column: Column) -> bool:
    if not field.type or column.type in ("", field.type) or contract.casts in _ROUNDING:
        return True
    return contract.casts == "lossless" and is_castable(column.type, field.type)
