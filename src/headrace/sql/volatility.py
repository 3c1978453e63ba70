"""Which of DuckDB's functions depend on more than their arguments.

A test holds these lists against `duckdb_functions()`, which takes 20 ms to read and misses
keywords and macros.
"""

from headrace.core.volatility import Cause

_CLOCK = (
    *("now", "today", "ago", "transaction_timestamp", "get_current_time", "get_current_timestamp"),
    *("current_date", "current_localtime", "current_localtimestamp"),
    *("pg_conf_load_time", "pg_postmaster_start_time"),
)
RANDOM = ("random", "setseed", "uuid", "uuidv4", "uuidv7", "gen_random_uuid")
_SESSION = (
    *("current_connection_id", "current_query", "current_query_id", "current_setting"),
    *("current_transaction_id", "txid_current", "getenv", "getvariable", "stats", "vector_type"),
    *("currval", "nextval", "setval", "write_log", "sleep_ms"),
)

#: What each function's result may depend on.
VOLATILE = {
    **dict.fromkeys(_CLOCK, Cause.CLOCK),
    **dict.fromkeys(RANDOM, Cause.RANDOM),
    **dict.fromkeys(_SESSION, Cause.SESSION),
}
#: These parse as column names.
CLOCK_KEYWORDS = {
    "current_date",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
}
#: An expression with none of these names and no subquery depends only on its row.
NOTABLE = {*VOLATILE, *CLOCK_KEYWORDS, "age"}

PURE_TABLE_FUNCTIONS = {
    *("range", "generate_series", "unnest", "repeat", "repeat_row", "summary"),
    *("json_each", "json_tree", "pg_timezone_names"),
}
#: Their first argument is a path, a glob or a list of them.
FILE_READERS = {
    *("read_csv", "read_csv_auto", "sniff_csv", "read_parquet", "parquet_scan", "glob"),
    *("read_json", "read_json_auto", "read_json_objects", "read_json_objects_auto"),
    *("read_ndjson", "read_ndjson_auto", "read_ndjson_objects", "read_text", "read_blob"),
    *("parquet_metadata", "parquet_schema", "parquet_file_metadata", "parquet_kv_metadata"),
}
#: Their first argument names tables.
TABLE_READERS = {"query_table", "histogram", "histogram_values"}
#: They run SQL that is only known as a value.
OPAQUE = {"query", "json_execute_serialized_sql"}
