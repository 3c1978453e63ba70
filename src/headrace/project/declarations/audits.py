"""Audits: built in, generic ones that are attached to a node, and singular ones."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from headrace.core.errors import Place, Problem, ProjectError, did_you_mean, listed
from headrace.core.names import TableName, literal, quote
from headrace.core.sql_text import Edit, SqlText, spans
from headrace.pipeline.checks import Audit, Severity
from headrace.pipeline.code import SqlCode
from headrace.project.read_context import ReadContext
from headrace.project.scopes import FolderScope
from headrace.project.settings.variables import spelling
from headrace.project.syntax.blocks import Call
from headrace.project.syntax.options import Options, Reader

_NATIVE = ("not_null", "unique")
_BUILT_IN = {
    "accepted_values": (  # A value that the column's type would change matches nothing.
        "FROM @relation WHERE @column IS NOT NULL AND @column NOT IN (SELECT typed FROM ("
        "SELECT written, TRY(cast_to_type(written, kind)) AS typed FROM unnest([@'values']) "
        "listed(written), (SELECT (SELECT @column FROM @relation LIMIT 0) AS kind)) "
        "WHERE typed IS NOT NULL AND coalesce("
        "TRY_CAST(typed::VARCHAR AS DOUBLE) = TRY_CAST(written AS DOUBLE), true))"
    ),
    "relationships": (
        "FROM @relation child WHERE child.@column IS NOT NULL "
        'AND NOT EXISTS (FROM @to parent WHERE parent."@field" = child.@column)'
    ),
}
_MEASUREMENT = (
    "evaluation",
    "value",
    "sample_count",
    "sample_unit",
    "thresholds",
    "minimum_samples",
    "evidence_limit",
)
_PLACEHOLDER = re.compile(r"(?<![\w@])@(?:'(?P<quoted>\w+)'|(?!(?:py|sql)\.)(?P<raw>\w+)\b(?!\())")


class Subject(NamedTuple):
    kind: str
    name: str
    table: TableName


def read_audit_file(reading: ReadContext, path: str, scope: FolderScope) -> list[Audit]:
    """A singular audit is returned. A generic one is kept for the nodes that name it."""
    if scope.rest[0] not in ("generic", "singular"):
        raise ProjectError("Move this audit into a folder named generic or singular.")
    header, sql = reading.headed(path, "AUDIT")
    name = header.take("name", str) or PurePosixPath(path).stem
    audits = []
    if scope.rest[0] == "singular":
        audits.append(
            Audit(name, Place(path), severity=_severity(reading, header), code=SqlCode(sql))
        )
    else:
        header.take("description", str)
        reading.generic_audits.add(name, scope, Place(path), sql)
    header.finish(_MEASUREMENT)
    return audits


def attached_audits(
    reading: ReadContext, owner: Reader, subject: Subject, column: str | None
) -> list[Audit]:
    audits = []
    place = owner.place("audits")
    for item in owner.take("audits", list) or ():
        name, options = item, None
        if isinstance(item, Call):
            name, options = item
        elif isinstance(item, Options) and len(item) == 1:
            [(name, options)] = item.items()
        reader = owner.nested(options, place, f"Audit {name}")
        try:
            audits.append(_attached(reading, str(name), reader, subject, column, place))
            reader.finish(_MEASUREMENT)
        except ProjectError as error:
            owner.problems += error.at(place)
    return audits


def _attached(
    reading: ReadContext,
    name: str,
    reader: Reader,
    subject: Subject,
    column: str | None,
    place: Place,
) -> Audit:
    template = reading.generic_audits.find(name, place.path)
    if template and (name in _NATIVE or name in _BUILT_IN):
        message = f"This audit replaces the built-in {name}."
        reading.problems.append(Problem(message, template.start, "warning"))
    if not template and name in _BUILT_IN:
        template = SqlText(_BUILT_IN[name], place)
    if not template and name not in _NATIVE:
        names = [*_NATIVE, *_BUILT_IN, *reading.generic_audits.names()]
        hint = did_you_mean(name, names, f"There are {listed(names)}.")
        raise ProjectError(f'There is no audit "{name}".{hint}')
    severity, title = _severity(reading, reader), reader.take("name", str)
    column = column or reader.take("column", str, required=not template)
    code = None
    if template:
        given = {"relation": subject.table.sql, subject.kind: subject.name, "column": column}
        code = SqlCode(_filled(template, given, reader, name))
    return Audit(name, place, subject.table, column, severity, code, title)


def _severity(reading: ReadContext, reader: Reader) -> Severity:
    """Also takes the options that change nothing, as a whole table is always audited."""
    reader.take("run_scope", Literal["final", "delta_and_final"])
    reader.take("description", str)
    reader.section("meta")
    severity: Severity = reader.take("severity", Severity) or reading.config.audit_severity
    return severity


def _filled(
    template: SqlText, given: Mapping[str, str | None], reader: Reader, audit: str
) -> SqlText:
    edits: list[Edit] = []
    pieces = list(spans(template.text))
    for match in _PLACEHOLDER.finditer(template.text):
        within = next(span.kind for span in pieces if match.start() < span.end)
        name = match["quoted"] or match["raw"]
        if within == "comment" or (within != "code" and name not in {*given, *reader.options}):
            continue
        value = given.get(name) or reader.raw(name)
        items = [
            item for item in (value if isinstance(value, list) else [value]) if item is not None
        ]
        if not items:
            raise ProjectError(f'Audit {audit} needs "{name}" ({template.place(match.start())}).')
        texts = [spelling(item) or "" for item in items]
        text = ", ".join(map(literal, texts) if match["quoted"] else texts)
        if within != "code":
            mark = "'" if within == "string" else '"'
            text = text.replace(mark, mark * 2)
        elif name == "column" and not match["quoted"]:
            text = quote(text)
        edits.append((*match.span(), text))
    return template.edited(edits)
