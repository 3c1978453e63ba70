"""Signs in Python source that a result depends on more than the function's arguments.

Native code, such as PyArrow's readers and the clock, raises no audit event, so the text is all
there is to go by. A false sign only costs a run, so these lists are generous.
"""

import ast
import re
from collections.abc import Iterator, Mapping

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
    **dict.fromkeys(("subprocess", "psutil", "locale", "ctypes", "input"), _PROCESS),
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
    (re.compile(r"environ|getenv|expanduser|expandvars"), _PROCESS),
    (
        re.compile(
            r"(read|scan)_(?!all$|next_batch$)\w+|from_(csv\w*|parquet|file|pretrained)|open(_\w+)?|load"
        ),
        _FILES,
    ),
    (re.compile(r"r?glob|iterdir|exists|is_file|is_dir|stat"), _FILES),
)
_SAMPLERS = {"sample", "train_test_split"}
_TEXTS = (
    (
        re.compile(
            r"^\s*(now|today)\s*$|\b(now|today|ago)\s*\(|\bcurrent_(date|time|local)|\blocaltime",
            re.I,
        ),
        _CLOCK,
    ),
    (
        re.compile(r"\b(random|uuid(v\d)?|gen_random_uuid)\s*\(|\b(using\s+|table)sample\b", re.I),
        _RANDOM,
    ),
    (re.compile(r"\b(read_\w+|glob|parquet_\w+)\s*\(|\battach\s+(database\s+)?'", re.I), _FILES),
    (
        re.compile(
            r"\.(parquet|pq|[ct]sv|(nd)?jsonl?|arrow|feather|ipc|orc|avro|xlsx?|txt|(duck|d)?db|sqlite3?|np[yz]|pkl)\b",
            re.I,
        ),
        _FILES,
    ),
)
_BUILTINS = {"open", "id", "input", "eval", "exec", "__import__"}


def find_signs(statement: ast.stmt, imports: Mapping[str, Imported]) -> Iterator[str]:
    """Each sign in a statement. `imports` says what its names stand for."""
    pending: list[ast.AST] = [statement]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name | ast.Attribute):
            parts, base = _dotted(node)
            yield from _of_name(parts, imports)
            pending += [base] if base else []
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found = ((sign, regex.search(node.value)) for regex, sign in _TEXTS)
            yield from (f"{sign} ({match[0].strip(' (')})" for sign, match in found if match)
        elif not _is_harmless(node):
            yield from _of_star_import(node) if isinstance(node, ast.ImportFrom) else ()
            yield from _of_call(node, imports) if isinstance(node, ast.Call) else ()
            annotations = (getattr(node, "annotation", None), getattr(node, "returns", None))
            pending += [child for child in ast.iter_child_nodes(node) if child not in annotations]


def _is_harmless(node: ast.AST) -> bool:
    """A docstring, or a file that is only written."""
    match node:
        case ast.Expr(value=ast.Constant()):
            return True
        case ast.Call(func=ast.Name(id="open"), args=[_, ast.Constant(value=str(mode)), *_]):
            return set(mode).isdisjoint("r+x")
    return False


def _of_call(call: ast.Call, imports: Mapping[str, Imported]) -> Iterator[str]:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if name in _SAMPLERS and not any(k.arg in ("seed", "random_state") for k in call.keywords):
        yield f"takes a sample with no seed ({name})"
    if isinstance(call.func, ast.Name) and name in _BUILTINS and name not in imports:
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


def _of_name(parts: list[str], imports: Mapping[str, Imported]) -> Iterator[str]:
    first, *rest = parts
    if origin := imports.get(first):
        parts = [*origin.module.split("."), *([origin.name] if origin.name else []), *rest]
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    if origin and (known := next((prefix for prefix in prefixes if prefix in _NAMES), None)):
        yield from [f"{_NAMES[known]} ({'.'.join(parts)})"] if _NAMES[known] else []
        return
    for part in parts[1:]:
        yield from (f"{sign} ({part})" for regex, sign in _METHODS if regex.fullmatch(part))
