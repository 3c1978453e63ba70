"""A model's options, however they were spelled, as one node."""

import fnmatch
from collections.abc import Callable
from pathlib import PurePosixPath

from headrace.graph.code import PythonCode, SqlCode
from headrace.graph.errors import Place, Problem, ProjectError, did_you_mean
from headrace.graph.names import TableName
from headrace.graph.nodes import Audit, Node, Writing
from headrace.graph.schema import Contract, Field
from headrace.graph.sqltext import SqlText
from headrace.project.columns import read_columns
from headrace.project.config import Config
from headrace.project.options import Options, Reader
from headrace.project.partitioning import read_partitioning, split_list
from headrace.sdk import ModelCacheStrategy, ModelMaterializationStrategy

_STRATEGIES = {
    "NONE": Writing.NONE,
    "REPLACE": Writing.TABLE,
    "APPEND": Writing.APPEND,
    "OVERWRITE_PARTITIONS": Writing.OVERWRITE,
}
_MATERIALIZED = {"none": Writing.NONE, "view": Writing.VIEW, "table": Writing.TABLE}
_WRITING_KEYS = ("materialized", "materialization_strategy")
_UNSUPPORTED = {
    *("database", "enabled", "model_schema", "audit_factories", "pre_hooks", "post_hooks", "enums"),
    *("constants", "sql_analysis", "critical", "max_duration", "dynamic_columns", "migrate_from"),
    *("migrate_force", "old_name_view", "row_diff_exclude_columns", "row_diff_tolerances"),
    *("config", "placeholders", "incremental_strategy", "incremental_mode", "unique_key", "cursor"),
    *("cursor_type", "cursor_grain", "cursor_start", "cursor_end", "cursor_inputs", "lookback"),
    *("append_cursor_inclusive", "merge_exclude_columns", "microbatch_strategy", "batch_size"),
    *("cursor_watermark_mode", "batch_concurrency", "microbatch_limit", "replay_on_change"),
    *("on_schema_change", "full_refresh", "snapshot_strategy", "updated_at", "check_columns"),
    *("valid_from_column", "valid_to_column", "invalidate_hard_deletes", "observed_at"),
    *("historical_input", "initial_valid_from", "snapshot_full_refresh", "snapshot_schema_change"),
    *("seed_database", "seed_schema", "function_database", "function_schema"),
}


def declare_model(
    config: Config,
    own: Options,
    default_name: str,
    place: Place,
    code: SqlCode | PythonCode | None,
    problems: list[Problem],
    find_schema: Callable[[str], Contract],
    contract: Contract | None = None,
) -> tuple[Node, list[Audit]]:
    """Lower a model. If its options are faulty, the node has no code."""
    faults: list[Problem] = []
    reader = Reader(_with_defaults(config, own, place, code), faults, "A model")
    name, table = _read_name(reader, default_name, config.namespace)
    writing = _read_writing(reader, config.writing)
    if writing is Writing.VIEW and isinstance(code, PythonCode):
        reader.fail("materialized", "A Python model cannot be a view. Store it, or use NONE.")
    if schema_name := reader.take("output_schema", str):
        try:
            contract = find_schema(schema_name)
        except ProjectError as error:
            faults += error.at(reader.place("output_schema"))
    contract, audits = _read_columns(reader, config, table, contract)
    partitioning = read_partitioning(reader)
    predicate = reader.take("overwrite_filter", str)
    _check_writing(reader, writing, predicate)
    reusable = reader.take("cache_strategy", ModelCacheStrategy) != "NONE"
    reader.take("internet_access", bool)  # It lifts a guard on Python, and SQL has no network.
    description = reader.take("description", str) or (contract.doc if contract else None)
    tags = tuple(dict.fromkeys(split_list(reader, "tags")))
    reader.finish(_UNSUPPORTED)
    problems += faults
    node = Node(
        "model",
        name,
        table,
        place,
        None if faults else code,
        writing,
        contract,
        partitioning,
        SqlCode(SqlText(predicate, reader.place("overwrite_filter"))) if predicate else None,
        reusable,
        description,
        tags,
    )
    return node, audits


def _with_defaults(
    config: Config, own: Options, place: Place, code: SqlCode | PythonCode | None
) -> Options:
    """Project defaults, then those of the closest folder, then the model's own. Tags add up."""
    merged = Options(place)
    for layer in (config.defaults, _path_defaults(config, place), own):
        if not layer:
            continue
        tags = [merged.get("tags"), layer.get("tags")]
        if any(key in layer for key in _WRITING_KEYS):
            for key in _WRITING_KEYS:
                merged.pop(key, None)
        merged = merged.overlaid(layer)
        if all(tags):
            merged["tags"] = [
                t for each in tags for t in (each if isinstance(each, list) else [each])
            ]
    # A folder of views may hold a Python model, which then is not stored either.
    if isinstance(code, PythonCode) and merged.get("materialized") == "view":
        merged["materialized"] = "none"
    merged.place = place
    return merged


def _path_defaults(config: Config, place: Place) -> Options | None:
    if not config.path_defaults or not place.path.startswith("models/"):
        return None
    folders = PurePosixPath(place.path).parts[1:-1]
    ranked = sorted(
        (("*" not in pattern, pattern.strip("/").count("/")), pattern)
        for pattern in config.path_defaults
        if _covers(pattern.strip("/").split("/"), folders)
    )
    if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
        both = f'"{ranked[-1][1]}" and "{ranked[-2][1]}"'
        message = f"path_defaults {both} fit this file equally well. Make one narrower."
        raise ProjectError(message, place=place)
    return config.path_defaults[ranked[-1][1]] if ranked else None


def _covers(pattern: list[str], folders: tuple[str, ...]) -> bool:
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_covers(pattern[1:], folders[i:]) for i in range(len(folders) + 1))
    return (
        bool(folders)
        and fnmatch.fnmatchcase(folders[0], pattern[0])
        and _covers(pattern[1:], folders[1:])
    )


def _read_name(reader: Reader, default: str, namespace: str) -> tuple[str, TableName]:
    name, alias, schema = (reader.take(key, str) for key in ("name", "alias", "schema"))
    if schema and name and "." in name:
        reader.fail("schema", f'"{name}" already names a namespace. Remove "schema".')
    try:
        table = TableName.parse(name or default, schema or namespace)
        return table.name, TableName.parse(alias, table.namespace) if alias else table
    except ProjectError as error:
        reader.fail("name" if name else "schema" if schema else "alias", str(error))
        return default, TableName(namespace, default)


def _read_writing(reader: Reader, default: Writing) -> Writing:
    strategy = reader.take("materialization_strategy", ModelMaterializationStrategy)
    materialized = reader.take("materialized", str)
    if strategy and materialized:
        reader.fail("materialized", 'Give "materialized" or "materialization_strategy", not both.')
    if materialized and materialized.lower() not in _MATERIALIZED:
        reader.fail(
            "materialized",
            f'Headrace does not support materialized "{materialized}".'
            f"{did_you_mean(materialized, _MATERIALIZED)} Use table, view or none.",
        )
    return _STRATEGIES.get(strategy) or _MATERIALIZED.get((materialized or "").lower(), default)


def _check_writing(reader: Reader, writing: Writing, predicate: str | None) -> None:
    if reader.problems:
        return
    partitioned = bool(reader.options.get("partitioned_by"))
    if writing is Writing.OVERWRITE and not (predicate and partitioned):
        message = "OVERWRITE_PARTITIONS needs both partitioned_by and overwrite_filter."
        reader.fail("materialization_strategy", message)
    if predicate and writing is not Writing.OVERWRITE:
        message = "overwrite_filter needs materialization_strategy OVERWRITE_PARTITIONS."
        reader.fail("overwrite_filter", message)
    if partitioned and not writing.holds_rows:
        message = "partitioned_by needs a stored table. Set materialization_strategy to REPLACE."
        reader.fail("partitioned_by", message)


def _read_columns(
    reader: Reader, config: Config, table: TableName, contract: Contract | None
) -> tuple[Contract | None, list[Audit]]:
    """The model's one contract: a schema class, a list of names, or columns with options."""
    detailed = isinstance(reader.options.get("columns"), Options)
    names = [] if detailed else split_list(reader, "columns")
    columns = reader.sections("columns", "Column") if detailed else ()
    declared = read_columns(reader, columns, table, config.audit_severity)
    if contract:
        if (names and names != ["*"]) or declared.enforced or any(f.type for f in declared.fields):
            reader.fail("columns", "The schema class already declares the columns. Keep one.")
    elif declared.enforced:
        contract = Contract(declared.fields, "refuse", "none", ordered=False)
    elif declared.fields:
        contract = Contract(declared.fields, "keep", "any", ordered=False)
    elif names:
        fields = tuple(Field(name, reader.place("columns")) for name in names if name != "*")
        contract = (
            Contract(fields, "keep", ordered=False) if "*" in names else Contract(fields, "refuse")
        )
    return contract, declared.audits
