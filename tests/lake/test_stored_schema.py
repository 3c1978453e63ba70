"""The classes that the lake stores still have the fields that lake/format/schema.txt lists."""

import inspect
from pathlib import Path
from typing import get_args

import msgspec.inspect as types
from hypothesis import given
from hypothesis import strategies as st
from msgspec import NODEFAULT

from headrace.core.volatility import Cause, Volatility
from headrace.lake.format import fingerprint_parts, objects
from headrace.lake.format.decoding import decode
from headrace.lake.format.records import (
    BranchMove,
    Claim,
    DataLocation,
    Home,
    JournalEntry,
    RecordKind,
    RunRecord,
    RunReport,
    StoredCheck,
    Usage,
)
from headrace.pipeline.actions import ActionOutcome
from headrace.pipeline.csv_options import CsvOptions
from headrace.pipeline.fingerprint import Fingerprint, encode
from headrace.pipeline.request import Bounds
from headrace.pipeline.updates import History, Incremental
from headrace.runner.publish.recorded_checks import Definition
from headrace.workers.reads import Read

SCHEMA = Path(objects.__file__).with_name("schema.txt")
RECORDS = {
    "result": objects.Result,
    "reads": list[Read],
    "passed": bool,
    "latest": Fingerprint,
    "ledger": objects.Ledger,
    "audited": objects.Basis,
    "outcomes": list[ActionOutcome],
    "released": bool,
    "moved": BranchMove,
    "protected": bool,
    "built": bool,
    "run": RunRecord,
    "report": RunReport,
    "journal": list[JournalEntry],
    "usage": Usage,
    "homes": list[Home],
}
SECTIONS = {
    "Objects": {kind.__struct_config__.tag: kind for kind in objects._Object.__subclasses__()},
    "Records": RECORDS | {"site": DataLocation},
    "The claim file, and the JSON within a commit's list of checks": {
        "claim": Claim,
        "checks": list[StoredCheck],
        "definition": Definition,
    },
    "Not stored, but digested into fingerprints": {
        "incremental": Incremental,
        "snapshot": History,
        "window": Bounds,
        "seed": CsvOptions,
    },
}
HEADER = """\
Everything that a lake stores. A change to this file is a change of format.

A nested shape is spelled out where it first occurs, and is <that path> afterwards.
`array` is stored as a list without its field names, and `sparse` omits its defaults.
"""


class Describer:
    """Spells shapes by their stored names alone, so that renaming a class changes nothing."""

    def __init__(self):
        self.paths, self.pending = {}, []

    def lines(self, name, shape):
        if (text := self.spell(types.type_info(shape), name)) != f"<{name}>":
            yield f"\n{name}: {text}"
        while self.pending:
            path, struct = self.pending.pop(0)
            traits = {
                "array": struct.array_like,
                "sparse": struct.cls.__struct_config__.omit_defaults,
                f"{struct.tag_field}={struct.tag}": struct.tag,
            }
            yield " ".join([f"\n<{path}>", *(trait for trait, holds in traits.items() if holds)])
            for field in struct.fields:
                default = (
                    field.default if field.default_factory is NODEFAULT else field.default_factory()
                )
                tail = "" if default is NODEFAULT else f" = {encode(default).decode()}"
                text = self.spell(field.type, f"{path}.{field.encode_name}")
                yield f"  {field.encode_name}: {text}{tail}"

    def spell(self, kind, path):
        match kind:
            case types.StructType(cls=cls):
                if cls not in self.paths:
                    self.paths[cls] = kind.tag or path
                    self.pending.append((self.paths[cls], kind))
                return f"<{self.paths[cls]}>"
            case types.UnionType(types=members):
                return " | ".join(sorted(self.spell(each, path) for each in members))
            case types.LiteralType(values=values):
                return " | ".join(sorted(encode(each).decode() for each in values))
            case types.TupleType(item_types=items):
                spelled = (self.spell(each, f"{path}.{i}") for i, each in enumerate(items))
                return f"[{', '.join(spelled)}]"
            case types.CollectionType(item_type=item):
                return f"[{self.spell(item, path)}, ...]"
            case types.DictType(key_type=key, value_type=value):
                return f"{{{self.spell(key, path)}: {self.spell(value, path)}}}"
            case types.CustomType(cls=cls) if cls is Volatility:
                return "volatility"
        assert not hasattr(kind, "cls"), f"{path} holds a kind of class that is not described"
        return type(kind).__name__.removesuffix("Type").lower()


def schema():
    describer, lines = Describer(), [HEADER.rstrip()]
    for title, shapes in SECTIONS.items():
        lines.append(f"\n# {title}")
        lines += (line for name, shape in shapes.items() for line in describer.lines(name, shape))
    lines += ["\n# Volatility, which is stored as text\n", *sorted(cause.value for cause in Cause)]
    keys = (value for name, value in inspect.getmembers(fingerprint_parts) if name.isupper())
    return "\n".join([*lines, "\n# The keys of a fingerprint's parts\n", *sorted(keys), ""])


def test_the_stored_schema_is_as_written_down():
    """To rename a field, keep its stored name with `msgspec.field(name=...)`.

    To change the format on purpose, write the file anew: python -m tests.lake.test_stored_schema
    """
    assert set(RECORDS) == set(get_args(RecordKind))
    assert schema() == SCHEMA.read_text()


def test_volatility_is_read_back_as_it_was_written():
    for cause in Cause:
        for detail in ("a/b (1).csv", "") if "{}" not in cause.value else ("a/b (1).csv",):
            value = Volatility(cause, detail)
            assert decode(encode(value), Volatility) == value


@given(st.lists(st.sampled_from([*(c.value for c in Cause), " (", ")", "{", "\n"]) | st.text()))
def test_any_stored_text_keeps_its_bytes(pieces):
    body = encode({"parts": {}})[:-1] + b',"signs":' + encode(["".join(pieces)]) + b"}"
    assert encode(decode(body, Fingerprint)) == body


if __name__ == "__main__":
    SCHEMA.write_text(schema())
