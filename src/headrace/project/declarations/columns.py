"""Declared columns and their audits, of models, sources and seeds alike."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from headrace.core.errors import Place, Problem
from headrace.core.names import fold
from headrace.pipeline.checks import Audit
from headrace.pipeline.schema import Field
from headrace.project.declarations.audits import Subject, attached_audits
from headrace.project.read_context import ReadContext
from headrace.project.syntax.options import Reader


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
    )


def is_enforced(owner: Reader) -> bool:
    """Whether `contract enforced` makes the declared columns the only ones."""
    return bool(owner.take("contract", Literal["none", "enforced"]) == "enforced")


def read_columns(
    reading: ReadContext, owner: Reader, columns: Iterable[tuple[str, Reader]], subject: Subject
) -> Declared:
    fields: dict[str, Field] = {}
    audits = []
    for name, column in columns:
        place = column.options.place
        if fold(name) in fields:
            owner.problems.append(Problem(f'Column "{name}" is declared twice. Keep one.', place))
        fields[fold(name)] = read_field(column, name, place)
        audits += attached_audits(reading, column, subject, name)
        column.section("meta")
        column.finish(("migrate_from",))
    audits += attached_audits(reading, owner, subject, None)
    enforced = is_enforced(owner)
    if enforced and not fields:
        owner.fail("contract", 'An enforced contract needs "columns".')
    return Declared(tuple(fields.values()), audits, enforced)
