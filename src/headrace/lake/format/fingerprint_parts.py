"""The keys of `Fingerprint.parts`. Each part is a digest of one thing that decides a result."""

from collections.abc import Iterable

CODE = "code"
#: The code of the project's functions that it calls.
FUNCTIONS = "functions"
PARAMETERS = "parameters"
#: Its name, materialization, contract, partitioning and overwrite filter.
OPTIONS = "options"
#: The files that SQL or a seed reads.
FILES = "files"
PACKAGES = "packages"
TIMEZONE = "timezone"
#: The DuckDB extensions and settings that can change rows, if the project lists any.
SETTINGS = "settings"
#: The versions of Headrace and DuckDB.
ENGINE = "engine"
#: All that is in a unit test.
TEST = "test"
#: How new rows join the old. Only a table that keeps its old rows has it.
HISTORY = "history"
#: A snapshot's unique key.
SNAPSHOT = "snapshot"
#: The limits that the command put on a cursor.
WINDOW = "window"
#: A keyed digest of CODE and FUNCTIONS as they are with environment variables filled in.
ENVIRONMENT = "environment"
#: Whose digest key was used, for a table with history that depends on environment variables.
KEY = "key"
#: Whose digest key was used for the files and variables that Python read.
READS_KEY = "key of reads"

# There is one of these for each input table, and for each file or variable that Python read.
INPUT = "input"
READ = "read"


def named(kind: str, name: str) -> str:
    """The key for one INPUT or READ."""
    return f"{kind} {name}"


def names_of(kind: str, keys: Iterable[str]) -> tuple[str, ...]:
    """The inverse of `named`, for the keys of one kind."""
    return tuple(name for first, _, name in (key.partition(" ") for key in keys) if first == kind)
