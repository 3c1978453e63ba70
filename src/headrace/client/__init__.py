"""The Python API. Each method checks its arguments and calls the package that does the work."""

from typing import TYPE_CHECKING

from headrace.client.base import ClientBase
from headrace.client.lazy import lazy_modules
from headrace.pipeline.csv_options import CsvOptions

if TYPE_CHECKING:
    from headrace.client import (
        about,
        checks,
        commits,
        compiling,
        dbt,
        developing,
        exports,
        imports,
        inspecting,
        jobs,
        lakes,
        merges,
        namespaces,
        operations,
        parameters,
        pipeline,
        queries,
        refs,
        reports,
        run_records,
        scaffold,
        tables,
        upkeep,
    )
else:  # Each of them is imported only when one of its methods is first used.
    globals().update(_stand_ins := lazy_modules(__name__, __path__))

__all__ = ["Client", "CsvOptions"]


class Client(ClientBase):
    """A project and its lake.

    Each call reads them afresh, so one client can be shared between threads. Every error that it
    raises is a `HeadraceError`. Where a ref or a branch is None, it is the current branch.
    """

    # The project
    info = about.info
    init = scaffold.init
    get_parameters = parameters.get_parameters
    set_parameter = parameters.set_parameter
    delete_parameter = parameters.delete_parameter
    compile = compiling.compile
    dag = compiling.dag
    lineage = compiling.lineage
    overview = inspecting.overview
    overviews = inspecting.overviews
    get_states = inspecting.get_states
    project_stamp = inspecting.project_stamp
    show = developing.show
    show_sql = developing.show_sql
    explain = developing.explain
    watch = developing.watch
    get_query_names = developing.get_query_names
    deps = dbt.deps
    move_in = dbt.move_in

    # Runs
    plan = pipeline.plan
    build = pipeline.build
    test = checks.test
    audit = checks.audit
    freshness = checks.freshness
    check = checks.check
    run = jobs.run
    run_operation = operations.run_operation
    get_runs = run_records.get_runs
    get_run = run_records.get_run
    get_run_logs = run_records.get_run_logs

    # Tables
    query = queries.query
    scan = queries.scan
    connect = queries.connect
    query_to_batches = queries.query_to_batches
    query_to_generator = queries.query_to_generator
    query_to_text = queries.query_to_text
    query_to_file = queries.query_to_file
    query_to_csv_file = queries.query_to_csv_file
    query_to_json_file = queries.query_to_json_file
    query_to_parquet_file = queries.query_to_parquet_file
    diff = queries.diff
    diff_report = reports.diff_report
    sample = queries.sample
    get_tables = tables.get_tables
    get_table = tables.get_table
    has_table = tables.has_table
    get_table_schema = tables.get_table_schema
    get_iceberg_metadata = tables.get_iceberg_metadata
    delete_table = tables.delete_table
    rename_table = tables.rename_table
    revert_table = tables.revert_table
    import_files = imports.import_files
    create_table = imports.create_table
    import_data = imports.import_data
    export = exports.export
    run_exports = exports.run_exports
    get_namespaces = namespaces.get_namespaces
    get_namespace = namespaces.get_namespace
    has_namespace = namespaces.has_namespace
    create_namespace = namespaces.create_namespace
    delete_namespace = namespaces.delete_namespace

    # Versions
    checkout = refs.checkout
    create_branch = refs.create_branch
    get_branch = refs.get_branch
    get_branches = refs.get_branches
    has_branch = refs.has_branch
    rename_branch = refs.rename_branch
    delete_branch = refs.delete_branch
    protect_branch = refs.protect_branch
    unprotect_branch = refs.unprotect_branch
    get_protected_branches = refs.get_protected_branches
    create_tag = refs.create_tag
    get_tag = refs.get_tag
    get_tags = refs.get_tags
    has_tag = refs.has_tag
    rename_tag = refs.rename_tag
    delete_tag = refs.delete_tag
    get_commits = commits.get_commits
    rollback = commits.rollback
    merge = merges.merge
    merge_branch = merges.merge_branch
    get_stale_models = merges.get_stale_models

    # The lake
    awaits_lake = lakes.awaits_lake
    lake_address = lakes.lake_address
    verify_lake = lakes.verify_lake
    init_lake = lakes.init_lake
    copy_lake = lakes.copy_lake
    get_lake_endpoint = lakes.get_lake_endpoint
    claim_lake = lakes.claim_lake
    compact_table = upkeep.compact_table
    gc = upkeep.gc


if not TYPE_CHECKING:
    for _name in _stand_ins:
        del globals()[_name]
