"""A project's DuckDB extensions and settings: `[duckdb]`, or those of a SQLBuild connection."""

import re

from headrace.core.names import Scalar
from headrace.pipeline.duckdb_options import DuckDbOptions
from headrace.project.settings.variables import Variables, plain
from headrace.project.syntax.options import Reader

_RELIED_ON = "Headrace relies on its value. Remove it."
#: Settings that a project cannot have, and what to do instead.
REFUSED = {
    "timezone": 'Set timezone = "..." at the top of the project file, so that Python has it too.',
    "default_collation": "It would change how keys are matched. Write COLLATE in the SQL.",
    "default_order": "It would reverse the order of a table's history. Write DESC in the SQL.",
    "autoinstall_known_extensions": 'List what you need under "extensions".',
    "autoload_known_extensions": 'List what you need under "extensions".',
    **dict.fromkeys(("search_path", "schema"), "Name the namespace in the SQL, or in a target."),
    **dict.fromkeys(("calendar", "errors_as_json", "file_search_path"), _RELIED_ON),
    **dict.fromkeys(("enable_external_access", "lock_configuration"), _RELIED_ON),
    **dict.fromkeys(("parquet_can_have_nan", "python_enable_replacements"), _RELIED_ON),
    **dict.fromkeys(("arrow_large_buffer_size", "arrow_lossless_conversion"), _RELIED_ON),
    **dict.fromkeys(("arrow_output_list_view", "arrow_output_version"), _RELIED_ON),
    **dict.fromkeys(("produce_arrow_string_view", "binary_as_string"), _RELIED_ON),
    **dict.fromkeys(("current_dialect", "standard_vector_size"), _RELIED_ON),
}


def read_duckdb_options(section: Reader, variables: Variables) -> DuckDbOptions:
    extensions = section.take("extensions", list[str]) or []
    for name in extensions:
        if not re.fullmatch(r"(\w+/)?\w+", name):
            section.fail("extensions", f'"{name}" is not a name like spatial or community/h3.')
    given = section.section("settings")
    settings: dict[str, Scalar] = {}
    # As under [vars], the environment's values are put in only where they are used.
    for name, value in plain(variables.filled(given.options, section.problems, "vars")).items():
        if advice := REFUSED.get(name.lower()):
            given.fail(name, f"A project cannot set {name}. {advice}")
        elif not isinstance(value, str | int | float):
            given.fail(name, f'"{name}" must be text, a number, true or false.')
        else:
            settings[name.lower()] = value
    return DuckDbOptions(tuple(map(str.lower, extensions)), settings, section.options.place)


def active_options(top: Reader, connection: Reader, variables: Variables) -> DuckDbOptions:
    """`[duckdb]`, else the active connection's."""
    own = top.section("duckdb")
    options, listed = (read_duckdb_options(each, variables) for each in (own, connection))
    own.finish()
    if listed and options:
        top.fail("duckdb", "The connection has extensions or settings too. Keep one.")
    return options or listed
