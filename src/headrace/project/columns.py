"""Declared columns and their audits, of models and sources alike."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from headrace.graph.errors import Problem, did_you_mean
from headrace.graph.names import TableName, fold
from headrace.graph.nodes import Audit, Severity
from headrace.graph.schema import Field
from headrace.project.headers import Call
from headrace.project.options import Options, Reader

_AUDITS = ("not_null", "unique")
_UNSUPPORTED_AUDITS = ("accepted_values", "relationships")


class Declared(NamedTuple):
    fields: tuple[Field, ...]
    audits: list[Audit]
    #: Whether `contract enforced` makes the fields the whole list of columns.
    enforced: bool


def read_columns(
    owner: Reader, columns: Iterable[tuple[str, Reader]], table: TableName, severity: Severity
) -> Declared:
    fields: dict[str, Field] = {}
    audits = []
    for name, column in columns:
        place = column.options.place
        if fold(name) in fields:
            owner.problems.append(Problem(f'Column "{name}" is declared twice. Keep one.', place))
        fields[fold(name)] = Field(
            name,
            place,
            type=column.take("type", str),
            doc=column.take("description", str),
            nullable=column.take("nullable", bool),
        )
        audits += _read_audits(column, table, name, severity)
        column.finish(("meta", "migrate_from"))
    audits += _read_audits(owner, table, None, severity)
    enforced = owner.take("contract", Literal["none", "enforced"]) == "enforced"
    if enforced and not fields:
        owner.fail("contract", 'An enforced contract needs "columns".')
    return Declared(tuple(fields.values()), audits, enforced)


def _read_audits(
    owner: Reader, table: TableName, column: str | None, default: Severity
) -> list[Audit]:
    audits = []
    place = owner.place("audits")
    for item in owner.take("audits", list) or ():
        name, options = item, None
        if isinstance(item, Call):
            name, options = item
        elif isinstance(item, Options) and len(item) == 1:
            [(name, options)] = item.items()
        if name not in _AUDITS:
            hint = "" if name in _UNSUPPORTED_AUDITS else did_you_mean(str(name), _AUDITS)
            owner.fail(
                "audits", f'Headrace has no audit "{name}".{hint} It has not_null and unique.'
            )
            continue
        reader = owner.nested(options, place, f"Audit {name}")
        severity = reader.take("severity", Severity) or default
        if audited := column or reader.take("column", str, required=True):
            audits.append(
                Audit("unique" if name == "unique" else "not_null", table, audited, place, severity)
            )
        reader.finish(("name", "run_scope", "description", "meta"))
    return audits
