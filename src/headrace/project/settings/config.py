"""A project's settings, as its project file and the command give them."""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from headrace.core.addresses import Address
from headrace.core.errors import Place
from headrace.pipeline.duckdb_options import DuckDbOptions
from headrace.pipeline.environment import Environment
from headrace.pipeline.exports import DeclaredExport
from headrace.pipeline.policies import Materialization, Severity
from headrace.project.settings.databases import Databases
from headrace.project.settings.limits import Limits
from headrace.project.settings.parameters import DeclaredParameter
from headrace.project.settings.variables import Variables
from headrace.project.syntax.options import Options

CACHE_SIZE = 10 * 10**9
DAG_FILE = "headrace_dag.json"


#: How a list becomes SQL: as `(1, 2)`, which suits IN, or as a DuckDB list.
Rendering = Literal["value_list", "array"]


class Config(Struct, frozen=True):
    root: Path
    #: The project file's name. None outside a project.
    file: str | None = None
    #: The file with Headrace's own settings, if that is another.
    settings_file: str | None = None
    #: The DuckDB file in which another tool keeps the project's tables. It is only ever read.
    database_file: Path | None = None
    name: str = ""
    #: What owns the project's tables: its id, else its name.
    identity: str = ""
    #: False if it has no id or name, so that its folder's name is used.
    is_named: bool = True
    target: str | None = None
    namespace: str = "public"
    #: Whether a command set `namespace` to another than the project's.
    is_moved: bool = False
    #: Where seeds, functions, managed sources and unselected models are, if not in `namespace`.
    seed_namespace: str | None = None
    function_namespace: str | None = None
    managed_namespace: str | None = None
    deferred_namespace: str | None = None
    #: Whether `deferred_namespace` has all models, even those with a `schema` of their own.
    defers_all: bool = False
    #: Whether a target's `schema` and `database` override those of models, seeds and functions.
    targets_override: bool = False
    #: What a bare name means in a hook or another statement, if not `namespace`.
    statement_namespace: str | None = None
    #: The databases that tables may name, and those that seeds and functions are in by default.
    databases: Databases = field(default_factory=Databases)
    seed_database: str | None = None
    function_database: str | None = None
    #: Where loaders write, if not in `namespace`, and whether a build runs them.
    loader_namespace: str | None = None
    auto_load: bool = True
    variables: Variables = field(default_factory=lambda: Variables({}))
    sql_analysis: bool = True
    #: How a model is written if it does not say.
    writing: Materialization = Materialization.TABLE
    #: Whether a Python model that departs from its list of `columns` gets only a warning.
    lenient_columns: bool = False
    #: The severity of an expectation that does not say.
    expectation_severity: Severity = "error"
    #: Whether a build stops if the lake has a renamed table or column under neither name.
    requires_origins: bool = False
    #: Whether `@name(` with no macro of that name is an error, and not DuckDB's absolute value.
    strict_macros: bool = False
    #: Whether a SQL macro's `returns` casts its expression, or only describes it.
    casts_macros: bool = True
    collection_rendering: Rendering = "value_list"
    #: Whether a declared column must exist, unless its model has `contract none`.
    requires_columns: bool = True
    #: Whether incremental models have SQLBuild's defaults: `replay_on_change forward`,
    #: `cursor_watermark_mode all` and `on_schema_change append_new_columns`.
    moves_forward: bool = False
    #: The name of the DAG artifact under `target/`.
    dag_file: str = DAG_FILE
    timezone: str = "UTC"
    duckdb: DuckDbOptions = field(default_factory=DuckDbOptions)
    lake: Address | None = None
    #: The name of the lake's folder, if `lake` does not say where it is.
    lake_folder: str = ".headrace"
    #: The most bytes of ephemeral models' results that the lake keeps.
    cache_size: int = CACHE_SIZE
    #: A span such as `30d`, which is `gc`'s default limit.
    keep_history: str | None = None
    #: Whether the current branch follows git's. Text names git's branch for the lake's main.
    branch_from_git: bool | str = False
    concurrency: int | None = None
    limits: Limits = Limits()
    audit_severity: Severity = "error"
    environment: Environment | None = None
    parameters: dict[str, DeclaredParameter] = {}
    exports: tuple[DeclaredExport, ...] = ()
    include_paths: tuple[tuple[str, Place], ...] = ()
    #: Model options for the whole project, and for folders under models/.
    defaults: Options | None = None
    path_defaults: dict[str, Options] = {}

    @property
    def threads(self) -> int:
        return self.concurrency or max(2, os.cpu_count() or 1)
