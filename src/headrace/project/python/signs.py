"""Signs in Python source that a result depends on more than the function's arguments.

Native code, such as PyArrow's readers and the clock, raises no audit event, so the text is all
there is to go by. A false sign only costs a run, so these lists are generous.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from headrace.project.python.modules import Imported

_CLOCK, _RANDOM, _FILES = "uses the clock", "uses randomness", "reads files"
_PROCESS, _NETWORK, _HIDDEN = (
    "reads the process environment",
    "uses the network",
    "loads code by name",
)

#: By dotted name, or by the start of one. The longest match counts, and None is harmless.
_NAMES: dict[str, str | None] = {
    **dict.fromkeys(("time", "timeit", "arrow.get"), _CLOCK),
    **dict.fromkeys(("random", "secrets", "uuid", "os.urandom", "faker", "numpy.random"), _RANDOM),
    **dict.fromkeys(
        ("os", "sys.argv", "sys.stdin", "platform", "getpass", "dotenv", "id"), _PROCESS
    ),
    **dict.fromkeys(("subprocess", "psutil", "locale", "ctypes", "input", "tempfile"), _PROCESS),
    **dict.fromkeys(
        ("socket", "http", "urllib", "urllib3", "requests", "httpx", "aiohttp"), _NETWORK
    ),
    **dict.fromkeys(("boto3", "ftplib", "sqlalchemy", "psycopg", "psycopg2", "fsspec"), _NETWORK),
    **dict.fromkeys(("open", "io.open", "glob", "shutil", "sqlite3", "fileinput", "mmap"), _FILES),
    **dict.fromkeys(("os.path", "os.listdir", "os.scandir", "os.walk", "os.stat"), _FILES),
    **{f"pyarrow.{name}": _FILES for name in ("parquet", "csv", "json", "orc", "feather", "fs")},
    **{f"pyarrow.{name}": _FILES for name in ("dataset", "memory_map", "OSFile", "input_stream")},
    **{f"numpy.{name}": _FILES for name in ("load", "loadtxt", "genfromtxt", "fromfile", "memmap")},
    **dict.fromkeys(("deltalake", "pyiceberg", "h5py", "duckdb.from_parquet"), _FILES),
    **dict.fromkeys(("importlib", "__import__", "runpy", "eval", "exec"), _HIDDEN),
    **dict.fromkeys(("time.sleep", "time.strptime", "time.tzname", "urllib.parse"), None),
    **dict.fromkeys(("uuid.UUID", "uuid.uuid3", "uuid.uuid5", "os.sep", "os.linesep"), None),
    **{f"uuid.NAMESPACE_{name}": None for name in ("DNS", "URL", "OID", "X500")},
    **{f"os.path.{name}": None for name in ("join", "basename", "dirname", "splitext")},
}
#: By the last part of a name, whatever comes before it.
_METHODS = (
    (re.compile(r"now|utcnow|today"), _CLOCK),
    (
        re.compile(r"random\w*|rand[n]?|randint|shuffle|permutation|default_rng|uuid[147]|rvs"),
        _RANDOM,
    ),
    (re.compile(r"environ|getenv|expanduser|expandvars|home|cwd"), _PROCESS),
    (
        re.compile(
            r"(read|scan)_(?!all$|next_batch$)\w+|from_(csv\w*|parquet|file|pretrained)|open(_\w+)?|load"
        ),
        _FILES,
    ),
    (re.compile(r"r?glob|iterdir|exists|is_file|is_dir|l?stat"), _FILES),
)
_SAMPLERS = {"sample", "train_test_split"}
_TEXTS = (
    (
        re.compile(
            r"^\s*(now|today)\s*$|\b(now|today|ago)\s*\(|current_(date|time|local)|\bage\s*\(|\blocaltime|transaction_timestamp",
            re.I,
        ),
        _CLOCK,
    ),
    (
        re.compile(
            r"^random$|\b(random|uuid(v\d)?|gen_random_uuid)\s*\(|\b(using\s+|table)sample\b", re.I
        ),
        _RANDOM,
    ),
    (
        re.compile(
            r"\b(read_\w+|glob|parquet_\w+)\s*\(|\b(attach(\s+database)?|from|join)\s+'", re.I
        ),
        _FILES,
    ),
    (
        re.compile(
            r"\.(parquet|pq|[ct]sv|(nd)?jsonl?|arrow|feather|ipc|orc|avro|xlsx?|txt|(duck|d)?db|sqlite3?|np[yz]|pkl)\b",
            re.I,
        ),
        _FILES,
    ),
)
_BUILTINS = {"open", "id", "input", "eval", "exec", "__import__"}


class Names(NamedTuple):
    """What is known of the names in a statement."""

    imports: dict[str, Imported]
    #: Those that are constant whole numbers, and so can be seeds.
    numbers: set[str]


def find_signs(statement: ast.stmt, names: Names) -> Iterator[str]:
    pending: list[ast.AST] = [statement]
    called: set[ast.AST] = set()
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name | ast.Attribute):
            parts, base = _dotted(node)
            yield from _of_name(parts, names.imports, node in called)
            pending += [base] if base else []
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from signs_in_text(node.value)
        else:
            if isinstance(node, ast.ImportFrom):
                yield from _of_star_import(node)
            if isinstance(node, ast.Call) and not _only_writes(node):
                called.add(node.func)
                yield from _of_call(node, names)
            pending += _telling_children(node)


def signs_in_text(text: str) -> Iterator[str]:
    """For a string that code may use as SQL, as a path or as a time."""
    found = ((sign, regex.search(text)) for regex, sign in _TEXTS)
    return (f"{sign} ({match[0].strip(' (')})" for sign, match in found if match)


def _telling_children(node: ast.AST) -> list[ast.AST]:
    """Less annotations, docstrings, and text that only names a column or a suffix."""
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


def _of_call(call: ast.Call, names: Names) -> Iterator[str]:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    seeds = (k.value for k in call.keywords if k.arg in ("seed", "random_state"))
    if name in _SAMPLERS and not any(
        isinstance(getattr(seed, "value", None), int) or getattr(seed, "id", None) in names.numbers
        for seed in seeds
    ):
        yield f"takes a sample with no seed ({name})"
    if isinstance(call.func, ast.Name) and name in _BUILTINS and name not in names.imports:
        yield f"{_NAMES[name]} ({name})"


def _of_star_import(node: ast.ImportFrom) -> Iterator[str]:
    """It hides where names come from, so it counts if anything in the module would."""
    if node.names[0].name == "*" and not node.level:
        within = (sign for name, sign in _NAMES.items() if f"{name}.".startswith(f"{node.module}."))
        if sign := next(filter(None, within), None):
            yield f"{sign} (from {node.module} import *)"


def _dotted(node: ast.expr) -> tuple[list[str], ast.expr | None]:
    """The parts of `a.b.c`. If it starts with another expression, that and an empty first part."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.insert(0, node.attr)
        node = node.value
    return ([node.id, *parts], None) if isinstance(node, ast.Name) else (["", *parts], node)


def _of_name(parts: list[str], imports: Mapping[str, Imported], is_called: bool) -> Iterator[str]:
    first, *rest = parts
    if origin := imports.get(first):
        parts = [*origin.module.split("."), *([origin.name] if origin.name else []), *rest]
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    if origin and (known := next((prefix for prefix in prefixes if prefix in _NAMES), None)):
        yield from [f"{_NAMES[known]} ({'.'.join(parts)})"] if _NAMES[known] else []
        return
    # On anything but a module, only a call counts: `prices.open` may be a column.
    for part in parts[1:] if origin else parts[1:][-1:] if is_called else ():
        yield from (f"{sign} ({part})" for regex, sign in _METHODS if regex.fullmatch(part))
