"""Seeds: CSV files under `seeds/`, and the YAML that may describe them."""

from pathlib import PurePosixPath
from typing import Literal

from headrace.core.errors import Place, ProjectError, did_you_mean
from headrace.core.names import TableName, fold
from headrace.pipeline.checks import Check
from headrace.pipeline.code import SeedCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import Contract
from headrace.project.declarations.audits import Subject
from headrace.project.declarations.columns import listed_columns, read_columns
from headrace.project.declarations.csv_settings import read_csv_settings
from headrace.project.read_context import ReadContext
from headrace.project.settings.variables import plain
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Options, Reader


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
    default = config.seed_namespace or config.namespace
    table, own = (
        TableName.parse(name, namespace(entry, default, config.seed_database))
        for namespace in (config.databases.destination, config.databases.located)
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
        SeedCode(path, read_csv_settings(entry.section("csv_settings"))),
        Materialization.TABLE,
        Contract(declared.fields, others, ordered=False) if declared.fields else None,
        description=entry.take("description", str),
        tags=tuple(read_names(entry, "tags")),
        properties={"meta": meta} if meta else {},
        overridden=own if own != table else None,
    )
    entry.finish()
    return [node, *declared.audits]
