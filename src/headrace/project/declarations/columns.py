"""Declared columns and their audits, of models, sources and seeds alike."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from headrace.core.errors import Place, Problem, ProjectError
from headrace.core.names import fold
from headrace.pipeline.checks import Audit
from headrace.pipeline.schema import ColumnFamily, Field
from headrace.project.declarations.audits import Subject, attached_audits, domain_audit
from headrace.project.read_context import ReadContext
from headrace.project.syntax.options import Reader

_OTHER_COLUMNS = ("dynamic_columns", "model_schema")


class Declared(NamedTuple):
    fields: tuple[Field, ...]
    audits: list[Audit]
    #: Whether `contract enforced` makes the fields the whole list of columns.
    enforced: bool


def listed_columns(owner: Reader) -> Iterator[tuple[str, Reader]]:
    """Columns as YAML has them: a list of mappings, each with a name."""
    for column in owner.entries("columns", "A column"):
        if name := column.take("name", str, required=True):
            yield name, column


def read_field(column: Reader, name: str, place: Place) -> Field:
    return Field(
        name,
        place,
        type=column.take("type", str),
        doc=column.take("description", str),
        nullable=column.take("nullable", bool),
        # The second is SQLBuild's spelling.
        renamed_from=column.take("renamed_from", str) or column.take("migrate_from", str),
    )


def is_enforced(owner: Reader) -> bool:
    """Whether `contract enforced` makes the declared columns the only ones."""
    return bool(owner.take("contract", Literal["none", "enforced"]) == "enforced")


def read_columns(
    reading: ReadContext, owner: Reader, columns: Iterable[tuple[str, Reader]], subject: Subject
) -> Declared:
    fields: dict[str, Field] = {}
    audits, enforced = [], is_enforced(owner)
    for name, column in columns:
        place = column.options.place
        if fold(name) in fields:
            owner.problems.append(Problem(f'Column "{name}" is declared twice. Keep one.', place))
        fields[fold(name)] = field = read_field(column, name, place)
        if values := _enum_values(reading, column, field.type):
            fields[fold(name)] = replace(field, type=_type_of(values))
            audits += [domain_audit(subject, name, values, reading.config, place)] * enforced
        audits += attached_audits(reading, column, subject, name)
        column.section("meta")
        column.finish()
    audits += attached_audits(reading, owner, subject, None)
    if enforced and not fields and owner.options.keys().isdisjoint(_OTHER_COLUMNS):
        owner.fail("contract", 'An enforced contract needs "columns".')
    return Declared(tuple(fields.values()), audits, enforced)


def read_families(model: Reader) -> tuple[ColumnFamily, ...]:
    """A model's `dynamic_columns`: those that a PIVOT names after values."""
    families = []
    sections = dict(model.sections("dynamic_columns", "A family of columns"))
    for name, family in sections.items():
        kind = family.take("type", str, required=True)
        pattern = family.take("name_pattern", str, required=len(sections) > 1) or "(?s).*"
        family.untaken(("pivot_column", "value_column", "aggregate"))  # The SQL says these.
        family.finish()
        try:
            families.append(ColumnFamily(name, kind, re.compile(pattern).pattern))
        except re.error as error:
            family.fail("name_pattern", f"This is not a regular expression: {error}.")
    return tuple(families)


def _enum_values(reading: ReadContext, column: Reader, kind: str | None) -> list[str | int]:
    """The values of the enum that is a column's type, if one is."""
    try:
        members = reading.values.enums.find(kind, column.place("type").path) if kind else None
    except ProjectError as error:
        column.problems += error.at(column.place("type"))
        return []
    return list(members.values()) if members else []


def _type_of(values: list[str | int]) -> str:
    numbers = [value for value in values if isinstance(value, int)]
    return "VARCHAR" if not numbers else "INTEGER" if max(map(abs, numbers)) < 2**31 else "BIGINT"
