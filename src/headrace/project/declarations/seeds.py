"""Seeds: CSV files under `seeds/`, and the YAML that may describe them."""

from pathlib import PurePosixPath
from typing import Literal

from headrace.core.errors import Place, ProjectError, did_you_mean
from headrace.core.names import TableName, fold
from headrace.pipeline.checks import Check
from headrace.pipeline.code import SeedCode
from headrace.pipeline.csv_options import CsvOptions
from headrace.pipeline.nodes import Materialization, Node
from headrace.pipeline.schema import Contract
from headrace.project.declarations.audits import Subject
from headrace.project.declarations.columns import listed_columns, read_columns
from headrace.project.read_context import ReadContext
from headrace.project.settings.variables import plain, spelling
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Options, Reader

_USUAL_NULLS = ("NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "None", "#N/A")


def read_seeds(reading: ReadContext, files: list[str]) -> list[Node | Check]:
    paths = [file for file in files if file.lower().endswith(".csv")]
    names = {fold(PurePosixPath(path).stem) for path in paths}
    entries: dict[str, Reader] = {}
    for file in (file for file in files if file.endswith((".yml", ".yaml"))):
        try:
            top = reading.document(file, "A seeds file")
        except ProjectError as error:
            reading.problems += error.problems
            continue
        for entry in top.entries("seeds", "A seed"):
            name = entry.take("name", str, required=True) or ""
            if name and fold(name) not in names:
                entry.fail(
                    "name", f"There is no {name}.csv under seeds/.{did_you_mean(name, names)}"
                )
            elif name and entries.setdefault(fold(name), entry) is not entry:
                entry.fail(
                    "name", f'"{name}" is already declared at {entries[fold(name)].options.place}.'
                )
        top.finish()
    declared: list[Node | Check] = []
    for path in paths:
        name = PurePosixPath(path).stem
        entry = entries.get(fold(name)) or reading.reader(Options(Place(path)), "A seed")
        try:
            declared += _declare(reading, path, name, entry)
        except ProjectError as error:
            reading.problems += error.at(entry.options.place)
    return declared


def _declare(reading: ReadContext, path: str, name: str, entry: Reader) -> list[Node | Check]:
    config = reading.config
    table = TableName.parse(
        name, entry.take("schema", str) or config.seed_namespace or config.namespace
    )
    declared = read_columns(
        reading, entry, listed_columns(entry), Subject("seed", table.name, table)
    )
    meta = plain(entry.section("meta").options)
    others: Literal["refuse", "keep"] = "refuse" if declared.enforced else "keep"
    node = Node(
        "seed",
        table.name,
        table,
        Place(path),
        SeedCode(path, _read_settings(entry.section("csv_settings"))),
        Materialization.TABLE,
        Contract(declared.fields, others, ordered=False) if declared.fields else None,
        description=entry.take("description", str),
        tags=tuple(read_names(entry, "tags")),
        properties={"meta": meta} if meta else {},
    )
    entry.finish(("database",))
    return [node, *declared.audits]


def _read_settings(settings: Reader) -> CsvOptions:
    def character(key: str) -> str | None:
        value: str | None = settings.take(key, str)
        if value is not None and len(value.encode()) != 1:
            settings.fail(key, f'"{key}" must be one ASCII character.')
            return None
        return value

    def texts(value: object) -> tuple[str, ...]:
        items = value if isinstance(value, list) else [] if value is None else [value]
        return tuple(text for text in map(spelling, items) if text is not None)

    nulls, escape = settings.raw("na_values"), character("escapechar")
    if settings.take("doublequote", bool) is False and not escape:
        settings.fail(
            "doublequote", 'Without doubled quotes, a quote in a value needs "escapechar".'
        )
    if settings.take("lineterminator", str) not in (None, "\n", "\r\n", "\r"):
        settings.fail("lineterminator", "Headrace supports only the usual line ends.")
    by_column = nulls if isinstance(nulls, Options) else {}
    usual = _USUAL_NULLS if settings.take("keep_default_na", bool) else ()
    options = CsvOptions(
        delimiter=character("delimiter"),
        encoding=settings.take("encoding", str),
        skip=settings.take("skip", int),
        decimal=settings.take("decimal", Literal[".", ","]),
        date_order=settings.take("date_order", Literal["dmy", "mdy"]),
        null=(*usual, *(() if by_column else texts(nulls))),
        text=tuple(read_names(settings, "text")),
        null_in={column: texts(value) for column, value in by_column.items()},
        quote=character("quotechar") or '"',
        escape=escape,
        padded=settings.take("skipinitialspace", bool),
    )
    settings.finish()
    return options
