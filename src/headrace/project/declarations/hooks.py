"""The files that define hooks and providers, and a model's calls of hooks."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec import Struct, field

from headrace.core.errors import Place, ProjectError
from headrace.core.sql_text import SqlText, masked
from headrace.pipeline.code import Script
from headrace.pipeline.hooks import PHASES, HookCall
from headrace.project.read_context import ReadContext
from headrace.project.scopes import FolderScope, Scoped, scope_of
from headrace.project.settings.variables import plain
from headrace.project.syntax.hook_calls import HOW, read_call
from headrace.project.syntax.options import Reader


class HookFiles(Struct, frozen=True):
    sql: Scoped[SqlText] = field(default_factory=lambda: Scoped("hook"))
    #: Which hooks such a file defines is learnt by importing it, if a model calls any.
    python: list[tuple[FolderScope, Script]] = []
    #: The stems of the files whose faults are reported, so that their callers get no second error.
    faulty: set[str] = set()


def read_hook_files(reading: ReadContext, paths: Sequence[str]) -> HookFiles:
    files = HookFiles()
    for path in public(paths):
        scope = scope_of(path) or FolderScope("hooks", (), True, ())
        try:
            if path.endswith(".py"):
                files.python.append((scope, _module(reading, path)))
            else:
                files.sql.add(PurePosixPath(path).stem, scope, Place(path), _body(reading, path))
        except ProjectError as error:
            reading.problems += error.at(Place(path))
            files.faulty.add(PurePosixPath(path).stem)
    return files


def public(paths: Sequence[str]) -> tuple[str, ...]:
    """A file whose name starts with `_` only serves the others."""
    return tuple(path for path in paths if not PurePosixPath(path).name.startswith("_"))


def read_hook_calls(reader: Reader, is_stored: bool) -> tuple[HookCall, ...]:
    calls = []
    for phase in PHASES:
        entries = reader.take(phase, list) or []
        if entries and not is_stored:
            reader.fail(phase, f"A model that is not stored has no hooks. Set {phase} [].")
        for index, entry in enumerate(entries):
            place = reader.place(phase)
            try:
                kind, text, arguments = read_call(entry, place)
            except ProjectError as error:
                reader.problems += error.problems
                continue
            if kind == "inline_sql" and (arguments or not text.strip()):
                reader.fail(phase, f"inline_sql takes SQL and nothing else. {HOW}")
            calls.append(HookCall(phase, index, place, kind, text, plain(arguments)))
    return tuple(calls)


def _body(reading: ReadContext, path: str) -> SqlText:
    header, sql = reading.headed(path, "HOOK")
    header.take("description", str)
    header.finish()
    if not masked(sql.text).strip():
        raise ProjectError("This hook has no SQL.")
    return sql


def _module(reading: ReadContext, path: str) -> Script:
    sources, environment = reading.reaches(path).of("*").sources, reading.config.environment
    return Script("", Place(path), sources, "", (), environment=environment, internet_access=True)
