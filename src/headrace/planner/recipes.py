"""Everything that decides what a node or a check gives, apart from the rows of its inputs."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct

import headrace
from headrace.engine.connection import ENGINE_VERSION
from headrace.graph.code import Input, PythonCode, Query, SqlCode
from headrace.graph.fingerprint import Fingerprint, digest
from headrace.graph.names import TableName, fold
from headrace.graph.nodes import Audit, Check, Node, label
from headrace.graph.schema import Contract
from headrace.graph.sqltext import essence
from headrace.lake.lake import Lake
from headrace.planner.files import Listing, list_files
from headrace.project.loading import Project
from headrace.project.python.signs import signs_in_text
from headrace.workers.environments import packages

INPUT = "input "

#: What stands for each table's rows. None where nothing can, as they may differ another time.
Identities = Mapping[TableName, str | None]


class Recipe(Struct, frozen=True):
    own: Fingerprint
    reads: tuple[TableName, ...]
    files: tuple[Listing, ...] = ()

    def fingerprint(self, identities: Identities) -> Fingerprint:
        inputs = {f"{INPUT}{fold(label(t))}": identities[t] or "" for t in self.reads}
        signs = (f"{INPUT}{label(t)} cannot be reused" for t in self.reads if not identities[t])
        return Fingerprint(self.own.parts | inputs, self.own.signs).with_signs(*signs)


def input_key(each: Input) -> str:
    """Equal for arguments that get the same table."""
    required = [f.nullable is False for f in each.projection.fields] if each.projection else []
    return digest(each.table.key, _contract(each.projection), required, _sql(each.filter))


class Recipes:
    def __init__(self, project: Project, lake: Lake | None) -> None:
        self._project, self._lake = project, lake
        self._files = cache(list_files)
        self._packages = cache(packages)
        self._shared = {
            "engine": digest(headrace.__version__, ENGINE_VERSION),
            "timezone": project.config.timezone,
        }

    def of_node(self, node: Node) -> Recipe:
        assert node.code
        recipe = (
            self._python(node.code) if isinstance(node.code, PythonCode) else self._query(node.code)
        )
        predicate = node.overwrite_filter
        options = digest(
            fold(node.name),
            node.writing,
            _contract(node.contract),
            node.partitioning,
            _sql(predicate),
        )
        signs = [*(predicate.compiled.signs if predicate else ())]
        signs += [] if node.reusable else ["has cache_strategy NONE"]
        own = Fingerprint(recipe.own.parts | {"options": options}, recipe.own.signs)
        return Recipe(own.with_signs(*signs), recipe.reads, recipe.files)

    def of_check(self, check: Check) -> Recipe:
        if not isinstance(check, Audit):
            return self._python(check.code)
        code = digest(check.name, fold(check.column))
        return Recipe(Fingerprint(self._shared | {"code": code}), (check.table,))

    def _query(self, code: SqlCode) -> Recipe:
        query = code.compiled
        queries: list[Query] = [query, *(inlined for _, inlined in query.inlined)]
        files = tuple(
            self._files(self._root(each), file.pattern) for each in queries for file in each.files
        )
        parts = {
            "code": digest(
                [(essence(each.sql), each.selects) for each in queries],
                [t.key for t in query.reads],
            )
        }
        if code.parameters:
            parts["parameters"] = digest(code.parameters)
        if files:
            parts["files"] = digest([listing.digest for listing in files])
        signs = [sign for each in queries for sign in each.signs]
        signs += [
            f"reads {each.pattern}, which cannot be tracked" for each in files if not each.digest
        ]
        return Recipe(Fingerprint(self._shared | parts).with_signs(*signs), query.reads, files)

    def _root(self, query: Query) -> Path:
        if query.folder and self._lake:
            return self._lake.folder.outside(query.folder)
        return self._project.config.root

    def _python(self, code: PythonCode) -> Recipe:
        project = self._project
        used = [use.name for use in code.parameters]
        secrets = [name for name in used if project.config.parameters[name].type == "secret"]
        values = {name: project.parameters[name] for name in used if name not in secrets}
        filters = [each.filter for each in code.inputs if each.filter]
        for predicate in filters:
            values |= predicate.parameters
        parts = {
            "code": digest(code.digest, [(each.argument, input_key(each)) for each in code.inputs]),
            "packages": self._packages(code.environment) or "not built yet",
            **({"parameters": digest(values)} if values else {}),
        }
        signs = [
            *(f"reads a secret ({name})" for name in secrets),
            *(["may use the network (internet_access)"] if code.internet_access else []),
            *code.signs,
            *(sign for name in used for sign in signs_in_text(str(values.get(name, "")))),
            *(sign for predicate in filters for sign in predicate.compiled.signs),
        ]
        return Recipe(Fingerprint(self._shared | parts).with_signs(*signs), tuple(code.reads))


def _sql(code: SqlCode | None) -> str | None:
    return essence(code.text.text) if code else None


def _contract(contract: Contract | None) -> object:
    """What affects rows in a contract: not its docs, nor columns listed only for audits."""
    if not contract:
        return None
    fields = [
        (f.name, f.type, f.date64) for f in contract.fields if f.type or contract.others != "keep"
    ]
    return (fields, contract.others, contract.casts, contract.ordered) if fields else None
