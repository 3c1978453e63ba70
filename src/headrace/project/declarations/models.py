"""A model's options, however they were spelled, as one node."""

from typing import Literal

from msgspec.structs import replace

from headrace.core.errors import Place, Problem, ProjectError, error_count
from headrace.core.names import fold
from headrace.core.sql_text import SqlText
from headrace.pipeline.checks import Audit, Check
from headrace.pipeline.code import PythonCode, SqlCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import Contract, Field
from headrace.pipeline.updates import Update
from headrace.project.declarations.audits import Subject
from headrace.project.declarations.columns import read_columns, read_families
from headrace.project.declarations.future_cursors import future_audits
from headrace.project.declarations.hooks import read_hook_calls
from headrace.project.declarations.incremental import NEEDS, read_update
from headrace.project.declarations.model_names import read_name, variables_for
from headrace.project.declarations.partitioning import read_partitioning
from headrace.project.declarations.placeholders import with_placeholders
from headrace.project.declarations.renames import read_migration
from headrace.project.read_context import ReadContext
from headrace.project.settings.defaults import read_sql_analysis, with_defaults
from headrace.project.settings.limits import read_time_limit
from headrace.project.settings.variables import plain
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Options, Reader

_STRATEGIES = {
    "NONE": Materialization.NONE,
    "REPLACE": Materialization.TABLE,
    "APPEND": Materialization.APPEND,
    "OVERWRITE_PARTITIONS": Materialization.OVERWRITE,
}
_STRATEGY: object = Literal[*_STRATEGIES]
_CACHING = Literal["NONE", "DEFAULT"]
_MATERIALIZED = {
    "none": Materialization.NONE,
    "view": Materialization.VIEW,
    "table": Materialization.TABLE,
}
#: These steer `sqb review` and `sqb diff`, how SQLBuild schedules and tracks batches, or where a
#: warehouse keeps a table. None changes a row.
_WITHOUT_EFFECT = (
    *("critical", "row_diff_sample_rows", "row_diff_sample_seed", "batch_concurrency"),
    *("unaccounted_partition_policy", "table_type", "time_travel_retention"),
)


def declare_model(
    reading: ReadContext,
    own: Options,
    default_name: str,
    place: Place,
    code: SqlCode | PythonCode | None,
    contract: Contract | None = None,
) -> list[Node | Check]:
    """A model's node and its audits. If its options are faulty, the node has no code."""
    config, faults = reading.config, list[Problem]()
    options = with_defaults(config, own, place)
    variables = variables_for(options, default_name, config)
    reader = Reader(variables.filled(options, faults), faults, "A model")
    name, table, own_table = read_name(reader, default_name, config)
    if reader.take("enabled", bool) is False:
        reading.disabled.add(fold(name))
        return []
    reading.values.constants.declare_private(reader.section("constants"), place.path)
    reading.values.enums.declare_private(reader.section("enums"), place.path)
    reading.model_schemas.apply(reader)
    writing, update = _read_writing(reading, reader)
    if writing is Materialization.VIEW and isinstance(code, PythonCode):
        if "materialized" in own:
            reader.fail("materialized", "A Python model cannot be a view. Store it, or use NONE.")
        writing = Materialization.NONE  # In a folder of views, it is not stored either.
    if schema_name := reader.take("output_schema", str):
        from headrace.project.python.schemas import find_schema

        try:
            contract = find_schema(reading.modules, reading.python_files, schema_name)
        except ProjectError as error:
            faults += error.at(reader.place("output_schema"))
    contract, audits = _read_columns(reading, reader, Subject("model", name, table), contract)
    audits += future_audits(reader, table, update)
    predicate = reader.take("overwrite_filter", str)
    _check_writing(reader, writing, predicate)
    reader.take("internet_access", bool)  # Accepted, but only Python can use the network.
    sql_analysis = read_sql_analysis(reader)
    node = Node(
        "model",
        name,
        table,
        place,
        code,
        writing,
        contract,
        read_partitioning(reader),
        SqlCode(SqlText(predicate, reader.place("overwrite_filter"))) if predicate else None,
        reusable=reader.take("cache_strategy", _CACHING) != "NONE",
        description=reader.take("description", str) or (contract.doc if contract else None),
        tags=tuple(dict.fromkeys(read_names(reader, "tags"))),
        update=update,
        migration=read_migration(reader, table),
        overridden=own_table if own_table != table else None,
        sql_analysis=config.sql_analysis if sql_analysis is None else sql_analysis,
        properties=_read_properties(reader),
        row_wise=_read_row_wise(reader, writing, code),
        hooks=read_hook_calls(reader, writing is not Materialization.NONE),
        max_duration=read_time_limit(reader, "max_duration"),
    )
    node = with_placeholders(node, faults)
    is_sound = not error_count(faults)
    for key in reader.untaken(NEEDS):
        if key in own and is_sound:
            reader.fail(key, f'"{key}" needs {NEEDS[key]}.')
    reader.untaken(_WITHOUT_EFFECT)
    reader.finish()
    reading.problems += faults
    return [replace(node, code=None) if error_count(faults) else node, *audits]


def _read_row_wise(
    reader: Reader, writing: Materialization, code: SqlCode | PythonCode | None
) -> bool:
    if not reader.take("row_wise", bool):
        return False
    if isinstance(code, SqlCode):
        reader.fail("row_wise", "row_wise is for Python. SQL is updated in part without it.")
    elif code and not code.inputs:
        reader.fail("row_wise", "row_wise needs an input table, whose rows it goes by.")
    elif writing not in (Materialization.TABLE, Materialization.NONE):
        reader.fail(
            "row_wise",
            "row_wise needs a plain table or an ephemeral model. To keep history, read this "
            "model from an incremental one.",
        )
    return True


def _read_properties(reader: Reader) -> dict[str, object]:
    found = {
        "unique_key": read_names(reader, "unique_key"),
        "row_diff_exclude_columns": list(
            dict.fromkeys(read_names(reader, "row_diff_exclude_columns"))
        ),
        "row_diff_tolerances": plain(reader.section("row_diff_tolerances").options),
        "placeholders": plain(reader.section("placeholders").options),
    }
    return {key: value for key, value in found.items() if value}


def _read_writing(reading: ReadContext, reader: Reader) -> tuple[Materialization, Update | None]:
    strategy = reader.take("materialization_strategy", _STRATEGY)
    materialized = (reader.take("materialized", str) or "").lower()
    if strategy and materialized:
        reader.fail("materialized", 'Give "materialized" or "materialization_strategy", not both.')
    if not materialized or materialized in _MATERIALIZED:
        writing = _STRATEGIES.get(strategy) or _MATERIALIZED.get(materialized)
        return writing or reading.config.writing, None
    try:
        return Materialization.UPDATE, read_update(reading, reader, materialized)
    except ProjectError as error:
        reader.problems += error.problems
        return Materialization.TABLE, None


def _check_writing(reader: Reader, writing: Materialization, predicate: str | None) -> None:
    if error_count(reader.problems):
        return
    partitioned = bool(reader.options.get("partitioned_by"))
    if writing is Materialization.OVERWRITE and not (predicate and partitioned):
        message = "OVERWRITE_PARTITIONS needs both partitioned_by and overwrite_filter."
        reader.fail("materialization_strategy", message)
    if predicate and writing is not Materialization.OVERWRITE:
        message = "overwrite_filter needs materialization_strategy OVERWRITE_PARTITIONS."
        reader.fail("overwrite_filter", message)
    if partitioned and not writing.holds_rows:
        message = "partitioned_by needs a stored table. Set materialization_strategy to REPLACE."
        reader.fail("partitioned_by", message)


def _read_columns(
    reading: ReadContext, reader: Reader, subject: Subject, contract: Contract | None
) -> tuple[Contract | None, list[Audit]]:
    """The model's one contract: a schema class, a list of names, or columns with options."""
    detailed = isinstance(reader.options.get("columns"), Options)
    names = [] if detailed else read_names(reader, "columns")
    columns = reader.sections("columns", "Column") if detailed else ()
    declared, families = read_columns(reading, reader, columns, subject), read_families(reader)
    if contract:
        is_described = any(field.type or field.renamed_from for field in declared.fields)
        if (names and names != ["*"]) or declared.enforced or is_described:
            reader.fail("columns", "The schema class already declares the columns. Keep one.")
    elif declared.enforced:
        others: Literal["keep", "refuse"] = "keep" if families else "refuse"
        contract = Contract(declared.fields, others, "none", ordered=False, families=families)
    elif declared.fields:
        is_lax = "contract" in reader.options or not reading.config.requires_columns
        contract = Contract(declared.fields, "keep", "any", ordered=False, may_lack=is_lax)
    elif names:
        fields = tuple(Field(name, reader.place("columns")) for name in names if name != "*")
        contract = (
            Contract(fields, "keep", ordered=False) if "*" in names else Contract(fields, "refuse")
        )
    return contract, declared.audits
