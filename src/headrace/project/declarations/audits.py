"""Audits: built in, generic ones that are attached to a node, and singular ones."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from msgspec.structs import replace

from headrace.core.errors import Place, Problem, ProjectError, did_you_mean, listed
from headrace.core.names import TableName, literal, quote
from headrace.core.sql_text import Edit, SqlText, spans
from headrace.pipeline.checks import Audit, given_name
from headrace.pipeline.code import SqlCode
from headrace.pipeline.policies import Severity
from headrace.project.declarations.measurements import (
    AuditTemplate,
    read_measurement,
    read_minimum_samples,
    threshold_queries,
)
from headrace.project.read_context import ReadContext
from headrace.project.scopes import FolderScope
from headrace.project.settings.config import Config
from headrace.project.settings.defaults import read_sql_analysis
from headrace.project.settings.variables import spelling
from headrace.project.syntax.options import Call, Options, Reader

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
    template, audits = AuditTemplate(sql, read_measurement(header)), []
    if scope.rest[0] == "singular":
        audit = Audit(name, Place(path), severity=_severity(reading, header))
        audits = _with_code(audit, template, header)
    else:
        header.take("description", str)
        for key in header.untaken(("severity", "run_scope")):
            header.warn(key, f'"{key}" has no effect here. Give it where the audit is attached.')
        reading.generic_audits.add(name, scope, Place(path), template)
    read_sql_analysis(header)  # It is for SQL that SQLBuild cannot parse, and DuckDB parses here.
    header.finish()
    return audits


def domain_audit(
    subject: Subject, column: str, values: list[str | int], config: Config, place: Place
) -> Audit:
    """The audit that holds a column to the values of an enum."""
    allowed = ", ".join(map(literal, values))
    sql = SqlText(f"FROM {subject.table.sql} WHERE {quote(column)} NOT IN ({allowed})", place)
    return Audit(
        "accepted_values", place, subject.table, column, config.audit_severity, SqlCode(sql)
    )


def attached_audits(
    reading: ReadContext, owner: Reader, subject: Subject, column: str | None
) -> list[Audit]:
    audits = []
    written = [(owner.place("audits"), item) for item in owner.take("audits", list) or ()]
    if subject.kind == "model" and not column:
        written += reading.audit_factories.cases(owner)
    for place, item in written:
        name, options = item, None
        if isinstance(item, Call):
            name, options = item
        elif isinstance(item, Options) and len(item) == 1:
            [(name, options)] = item.items()
        reader = owner.nested(options, place, f"Audit {name}")
        try:
            audits += _attached(reading, str(name), reader, subject, column, place)
            reader.finish()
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
) -> list[Audit]:
    template = reading.generic_audits.find(name, place.path)
    if template and (name in _NATIVE or name in _BUILT_IN):
        message = f"This audit replaces the built-in {name}."
        reading.problems.append(Problem(message, template.sql.start, "warning"))
    if not template and name in _BUILT_IN:
        template = AuditTemplate(SqlText(_BUILT_IN[name], place))
    if not template and name not in _NATIVE:
        names = [*_NATIVE, *_BUILT_IN, *reading.generic_audits.names()]
        hint = did_you_mean(name, names, f"There are {listed(names)}.")
        raise ProjectError(f'There is no audit "{name}".{hint}')
    severity, title = _severity(reading, reader), reader.take("name", str)
    column = column or reader.take("column", str, required=not template)
    audit = Audit(name, place, subject.table, column, severity, title=title)
    if not template:
        return [audit]
    given = {"relation": subject.table.sql, subject.kind: subject.name, "column": column}
    filled = template._replace(sql=_filled(template.sql, given, reader, name))
    return _with_code(audit, filled, reader)


def _with_code(audit: Audit, template: AuditTemplate, options: Reader) -> list[Audit]:
    """A measurement gives one audit for each threshold. Of two, the milder has a longer title."""
    if not template.measurement:
        return [replace(audit, code=SqlCode(template.sql))]
    samples = read_minimum_samples(template.measurement, options)
    queries = threshold_queries(template.sql, template.measurement, samples, options)
    titles = (audit.title, f"{given_name(audit)}__warn")
    return [
        replace(audit, severity=severity, code=SqlCode(sql), title=title, samples=samples)
        for (severity, sql), title in zip(queries, titles, strict=False)
    ]


def _severity(reading: ReadContext, reader: Reader) -> Severity:
    """Also takes the options that change nothing, as a whole table is always audited."""
    reader.take("run_scope", Literal["final", "delta_and_final"])
    reader.take("description", str)
    reader.section("meta")
    reader.take("always_run", bool)  # An audit is spared only if nothing that it reads changed.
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
