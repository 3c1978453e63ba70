"""What Python source shows of a result depending on more than the function's arguments.

This covers what a worker cannot see as the function runs, such as the clock in DuckDB's SQL. A
false alarm only costs a run, so these lists are generous.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from headrace.core.volatility import Cause, Volatility
from headrace.project.python.modules import ImportedName

#: By dotted name, or by the start of one. The longest match counts, and None is harmless.
_NAMES: dict[str, Cause | None] = {
    **dict.fromkeys(("time", "timeit", "arrow.get"), Cause.CLOCK),
    **dict.fromkeys(("secrets", "uuid", "os.urandom", "faker"), Cause.RANDOM),
    **dict.fromkeys(("os", "sys.argv", "sys.stdin", "platform", "getpass", "id"), Cause.PROCESS),
    **dict.fromkeys(
        ("subprocess", "psutil", "locale", "ctypes", "input", "tempfile"), Cause.PROCESS
    ),
    **dict.fromkeys(
        ("socket", "http", "urllib", "urllib3", "requests", "httpx", "aiohttp"), Cause.NETWORK
    ),
    **dict.fromkeys(
        ("boto3", "ftplib", "sqlalchemy", "psycopg", "psycopg2", "fsspec"), Cause.NETWORK
    ),
    **dict.fromkeys(
        ("open", "io.open", "glob", "shutil", "sqlite3", "fileinput", "mmap"), Cause.FILES
    ),
    **dict.fromkeys(("os.path", "os.listdir", "os.scandir", "os.walk", "os.stat"), Cause.FILES),
    **{
        f"pyarrow.{name}": Cause.FILES
        for name in ("parquet", "csv", "json", "orc", "feather", "fs")
    },
    **{
        f"pyarrow.{name}": Cause.FILES
        for name in ("dataset", "memory_map", "OSFile", "input_stream")
    },
    **{
        f"numpy.{name}": Cause.FILES
        for name in ("load", "loadtxt", "genfromtxt", "fromfile", "memmap")
    },
    **dict.fromkeys(("deltalake", "pyiceberg", "h5py", "duckdb.from_parquet"), Cause.FILES),
    **dict.fromkeys(("importlib", "__import__", "runpy", "eval", "exec"), Cause.DYNAMIC_CODE),
    **dict.fromkeys(("time.sleep", "time.strptime", "time.tzname", "urllib.parse"), None),
    # A worker sees which variables these read, and whether these generators had a seed.
    **dict.fromkeys(("os.environ", "os.environb", "os.getenv", "random", "numpy.random"), None),
    **dict.fromkeys(("os.path.getmtime", "os.path.getctime", "os.path.getatime"), Cause.FILE_TIMES),
    **dict.fromkeys(("uuid.UUID", "uuid.uuid3", "uuid.uuid5", "os.sep", "os.linesep"), None),
    **{f"uuid.NAMESPACE_{name}": None for name in ("DNS", "URL", "OID", "X500")},
    **{f"os.path.{name}": None for name in ("join", "basename", "dirname", "splitext")},
}
#: By the last part of a name, whatever comes before it.
_METHODS = (
    (re.compile(r"now|utcnow|today"), Cause.CLOCK),
    (re.compile(r"uuid[147]"), Cause.RANDOM),
    (re.compile(r"cwd"), Cause.PROCESS),
    (
        re.compile(
            r"(read|scan)_(?!all$|next_batch$)\w+|from_(csv\w*|parquet|file|pretrained)|open(_\w+)?|load"
        ),
        Cause.FILES,
    ),
    (re.compile(r"r?glob|iterdir|exists|is_file|is_dir|l?stat"), Cause.FILES),
)
#: In a library with a generator of its own, as PyTorch and Arrow have.
_DRAWS = re.compile(r"random\w*|rand\w*_like|rand(n|int|perm)?|shuffle|permutation")
_WATCHED_LIBRARIES = {"random", "numpy", "scipy", "sklearn", "pandas"}
_FILE_TIMES = {f"st_{time}time{unit}" for time in "amc" for unit in ("", "_ns")}
_TEXTS = (
    (
        re.compile(
            r"^\s*(now|today)\s*$|\b(now|today|ago)\s*\(|current_(date|time|local)|\bage\s*\(|\blocaltime|transaction_timestamp",
            re.I,
        ),
        Cause.CLOCK,
    ),
    (
        re.compile(
            r"^random$|\b(random|uuid(v\d)?|gen_random_uuid)\s*\(|\b(using\s+|table)sample\b", re.I
        ),
        Cause.RANDOM,
    ),
    (
        re.compile(
            r"\b(read_\w+|glob|parquet_\w+)\s*\(|\b(attach(\s+database)?|from|join)\s+'", re.I
        ),
        Cause.FILES,
    ),
    (
        re.compile(
            r"\.(parquet|pq|[ct]sv|(nd)?jsonl?|arrow|feather|ipc|orc|avro|xlsx?|txt|(duck|d)?db|sqlite3?|np[yz]|pkl)\b",
            re.I,
        ),
        Cause.FILES,
    ),
)
_BUILTINS = {"open", "id", "input", "eval", "exec", "__import__"}


class KnownNames(NamedTuple):
    """What is known of the names in a statement."""

    imports: dict[str, ImportedName]
    #: Those that are constant whole numbers, and so can be seeds.
    numbers: set[str]


def find_volatility(statement: ast.stmt, names: KnownNames) -> Iterator[Volatility]:
    pending: list[ast.AST] = [statement]
    called: set[ast.AST] = set()
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name | ast.Attribute):
            parts, base = _dotted(node)
            yield from _of_name(parts, names.imports, node in called)
            pending += [base] if base else []
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from _of_text(node.value)
        else:
            if isinstance(node, ast.ImportFrom):
                yield from _of_star_import(node)
            if isinstance(node, ast.Call) and not _only_writes(node):
                called.add(node.func)
                yield from _of_call(node, names)
            pending += _relevant_children(node)


def volatility_of_value(text: str) -> list[Volatility]:
    """For a parameter's value. Whether it is opened as a path shows when the function runs."""
    return [each for each in _of_text(text) if each.cause is not Cause.FILES]


def _of_text(text: str) -> Iterator[Volatility]:
    """For a string that code may use as SQL, as a path or as a time."""
    found = ((cause, regex.search(text)) for regex, cause in _TEXTS)
    return (Volatility(cause, match[0].strip(" (")) for cause, match in found if match)


def _relevant_children(node: ast.AST) -> list[ast.AST]:
    """All but annotations, docstrings, and text that only names a column or a suffix."""
    match node:
        case ast.Expr(value=ast.Constant()):
            return []
        case ast.Call() if _only_writes(node):
            return []
        case ast.Subscript(value=owner, slice=ast.Constant()):
            return [owner]
        case ast.Dict(keys=keys, values=values):
            return [*(key for key in keys if key and not isinstance(key, ast.Constant)), *values]
        case ast.Call(func=ast.Attribute(attr="endswith" | "ends_with"), args=[ast.Constant()]):
            return [node.func]
    annotations = (getattr(node, "annotation", None), getattr(node, "returns", None))
    return [child for child in ast.iter_child_nodes(node) if child not in annotations]


def _only_writes(call: ast.Call) -> bool:
    match call:
        case ast.Call(func=ast.Name(id="open"), args=[_, ast.Constant(value=str(mode)), *_]):
            return set(mode).isdisjoint("r+x")
    return False


def _of_call(call: ast.Call, names: KnownNames) -> Iterator[Volatility]:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    seeds = (k.value for k in call.keywords if k.arg in ("seed", "random_state"))
    # Those of Polars. Python's and NumPy's own take the values as a further argument.
    is_sampler = (name == "sample" and len(call.args) < 2) or (name == "shuffle" and not call.args)
    if name == "seed" and not call.args and not call.keywords:
        yield Volatility(Cause.RANDOM, name)
    if name == "connect" and (call.args or call.keywords):
        yield Volatility(Cause.FILES, name)
    if is_sampler and not any(
        isinstance(getattr(seed, "value", None), int) or getattr(seed, "id", None) in names.numbers
        for seed in seeds
    ):
        yield Volatility(Cause.SAMPLE, str(name))
    if isinstance(call.func, ast.Name) and name in _BUILTINS and name not in names.imports:
        yield Volatility(_NAMES[name] or Cause.DYNAMIC_CODE, name)


def _of_star_import(node: ast.ImportFrom) -> Iterator[Volatility]:
    """It hides where names come from, so it counts if anything in the module would."""
    if node.names[0].name == "*" and not node.level:
        within = (
            cause for name, cause in _NAMES.items() if f"{name}.".startswith(f"{node.module}.")
        )
        if cause := next(filter(None, within), None):
            yield Volatility(cause, f"from {node.module} import *")


def _dotted(node: ast.expr) -> tuple[list[str], ast.expr | None]:
    """The parts of `a.b.c`. If it starts with another expression, that and an empty first part."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.insert(0, node.attr)
        node = node.value
    return ([node.id, *parts], None) if isinstance(node, ast.Name) else (["", *parts], node)


def _of_name(
    parts: list[str], imports: Mapping[str, ImportedName], is_called: bool
) -> Iterator[Volatility]:
    first, *rest = parts
    if origin := imports.get(first):
        parts = [*origin.module.split("."), *([origin.name] if origin.name else []), *rest]
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    if origin and (known := next((prefix for prefix in prefixes if prefix in _NAMES), None)):
        yield from [Volatility(cause, ".".join(parts))] if (cause := _NAMES[known]) else []
        return
    if parts[-1] in _FILE_TIMES:
        yield Volatility(Cause.FILE_TIMES, parts[-1])
    if origin and parts[0] not in _WATCHED_LIBRARIES:
        yield from (Volatility(Cause.RANDOM, part) for part in parts[1:] if _DRAWS.fullmatch(part))
    # On anything but a module, only a call counts: `prices.open` may be a column.
    for part in parts[1:] if origin else parts[1:][-1:] if is_called else ():
        yield from (Volatility(cause, part) for regex, cause in _METHODS if regex.fullmatch(part))
