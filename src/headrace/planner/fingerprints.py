"""Fingerprinting nodes and checks: a digest of each thing that decides their results."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

import headrace
from headrace.core.errors import Place, ProjectError
from headrace.core.names import TableName, fold
from headrace.core.secrets.digests import key_id
from headrace.core.sql_text import normalized_sql
from headrace.core.volatility import Cause, Volatility
from headrace.engine.connection import ENGINE_VERSION
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.pipeline.checks import Check, Expectation, Freshness, SameRows, Test
from headrace.pipeline.code import Input, PythonCode, Query, Script, SeedCode, SqlCode
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.request import Bounds
from headrace.pipeline.schema import Contract
from headrace.pipeline.updates import Custom, History, cursor_of
from headrace.planner.external_files import Listing, content_digest, list_files
from headrace.planner.keyed_fingerprints import KeyedParts
from headrace.project.project import Project
from headrace.workers.environments import packages
from headrace.workers.reads import Observation, Observer, Read, script_key

#: A digest of each table's rows. None if they are yet to be built, or cannot be reused.
Identities = Mapping[TableName, str | None]


class FingerprintSpec(Struct, frozen=True):
    """A fingerprint that lacks only its inputs, which are not known until they are built."""

    #: The parts for its own code, options and files.
    own: Fingerprint
    reads: tuple[TableName, ...]
    files: tuple[Listing, ...] = ()
    #: The `script_key` of each Python function that it can run, also by way of views.
    scripts: frozenset[str] = frozenset()
    #: What those read when it last ran, in the state that the plan found it.
    observed: tuple[Observation, ...] = ()

    @property
    def reads_key(self) -> str:
        """The key of the list of what its Python read. `gc` needs it to start with the code."""
        parts = self.own.parts
        return f"{parts.get(part.CODE)} {digest(sorted(self.scripts), parts.get(part.PARAMETERS))}"

    def fingerprint(self, identities: Identities) -> Fingerprint:
        inputs = {input_part(t): identities[t] or "" for t in self.reads}
        volatility = (Volatility(Cause.INPUT, label(t)) for t in self.reads if not identities[t])
        parts = self.own.parts | self._observed_parts() | inputs
        return Fingerprint(parts, self.own.volatility).with_volatility(*volatility)

    def _observed_parts(self) -> dict[str, str]:
        """Results are stored by what was really read, so an outdated list only misses one."""
        if not self.scripts:
            return {}
        states: defaultdict[str, set[str]] = defaultdict(set)
        states[part.PACKAGES].add(self.own.parts.get(part.PACKAGES, ""))
        for each in self.observed:
            states[part_of(each.read)].add(digest(each.read, each.state))
            if key := key_id(each.state or ""):  # A Ray node may have a key of its own.
                states[part.READS_KEY].add(key)
        return {key: digest(sorted(found)) for key, found in states.items()}


def input_part(table: TableName) -> str:
    """The name in a fingerprint of a table or a function that is read."""
    return part.named(part.INPUT, fold(str(table) if table.is_function else label(table)))


def part_of(read: Read) -> str:
    """The name in a fingerprint of something that Python read."""
    if read.is_of_packages:
        return part.PACKAGES
    if read.kind == "variables":
        return part.named(part.READ, "the set of environment variables")
    name = f"the environment variable {read.name}" if read.is_of_variables else read.name
    return part.named(part.READ, name)


def snapshot_key(columns: Iterable[str]) -> str:
    return digest(sorted(map(fold, columns)))


def input_key(each: Input) -> str:
    """Equal for arguments that get the same table."""
    required = [f.nullable is False for f in each.projection.fields] if each.projection else []
    return digest(each.table.key, _contract(each.projection), required, _sql(each.filter))


class Fingerprinter:
    def __init__(
        self,
        project: Project,
        lake: Lake | None,
        bounds: Bounds,
        standing: Mapping[TableName, TableVersion] | None = None,
    ) -> None:
        """`standing` are the lake's tables, views and functions that are read as they are."""
        self._project, self._lake, self._bounds = project, lake, bounds
        self._standing = standing or {}
        #: For each function and view, the Python that reading it can run.
        self._scripts: dict[TableName, frozenset[str]] = {}
        self._observe = cache(partial(Observer().now, project.config.root))
        #: A digest of each function's code, with that of the functions which it calls.
        self._functions: dict[TableName, str] = {}
        self._files = cache(list_files)
        self._packages = cache(packages)
        self._private = KeyedParts(
            project.config.variables, lambda node: self._code(node).own.parts[part.CODE]
        )
        self._shared = {
            part.ENGINE: digest(headrace.__version__, ENGINE_VERSION),
            part.TIMEZONE: project.config.timezone,
        }
        if options := project.config.duckdb.for_rows:
            self._shared[part.SETTINGS] = options.digest

    def of_node(self, node: Node) -> FingerprintSpec:
        """Nodes must come in running order."""
        spec = self._code(node)
        parts = dict(spec.own.parts)
        if called := [self._functions.get(table) for table in spec.reads if table.is_function]:
            parts[part.FUNCTIONS] = digest(called)
        if node.table.is_function:
            self._functions[node.table] = digest(parts[part.CODE], called)
        history = self._history(node)
        predicate = node.overwrite_filter
        options = digest(
            fold(node.name),
            node.writing,
            _contract(node.contract),
            node.partitioning,
            _sql(predicate),
            *(["row_wise"] if node.row_wise else []),
        )
        volatility = [*(predicate.compiled.volatility if predicate else ())]
        volatility += [] if node.reusable else [Volatility(Cause.NO_CACHE)]
        own = Fingerprint(parts | history.parts | {part.OPTIONS: options}, spec.own.volatility)
        own = self._private.of_node(node, own)
        custom = [script_key(node.update.script)] if isinstance(node.update, Custom) else []
        scripts = spec.scripts.union(custom, *map(self._scripts_under, spec.reads))
        spec = replace(spec, own=own.with_volatility(*volatility, *history.volatility))
        if node.inline or node.table.is_function:  # Its Python runs when it is read.
            self._scripts[node.table] = scripts
            return replace(spec, scripts=frozenset())
        self._scripts[node.table] = frozenset()
        return self._with_observations(spec, scripts)

    def of_check(self, check: Check) -> FingerprintSpec:
        spec = self._check(check)
        spec = replace(spec, own=self._private.of_check(check, spec.own))
        scripts = spec.scripts.union(*map(self._scripts_under, spec.reads))
        return self._with_observations(spec, scripts)

    def _scripts_under(self, table: TableName) -> frozenset[str]:
        if table not in self._scripts:
            self._scripts[table] = frozenset()
            if (version := self._standing.get(table)) and (view := version.view):
                self._scripts[table] = _scripts_in(view).union(
                    *map(self._scripts_under, view.reads)
                )
        return self._scripts[table]

    def _with_observations(self, spec: FingerprintSpec, scripts: frozenset[str]) -> FingerprintSpec:
        if not scripts:
            return spec
        spec, store = replace(spec, scripts=scripts), self._lake and self._lake.store
        reads = store.recall("reads", spec.reads_key, list[Read]) if store else None
        return replace(spec, observed=tuple(map(self._observe, reads or ())))

    def _check(self, check: Check) -> FingerprintSpec:
        if isinstance(check, Expectation):
            return self._python(check.code)
        if isinstance(check, Test):
            return self._test(check)
        if isinstance(check, Freshness):
            return FingerprintSpec(
                Fingerprint({}, (Volatility(Cause.FRESHNESS),)), tuple(check.reads)
            )
        if isinstance(check, SameRows):
            code = digest(check.actual, check.expected, check.tolerance, check.all_columns)
        elif check.code:
            return self._query(check.code)
        else:
            code = digest(check.name, fold(check.column or ""))
        return FingerprintSpec(Fingerprint(self._shared | {part.CODE: code}), tuple(check.reads))

    def _test(self, test: Test) -> FingerprintSpec:
        """A test depends on every fixture, model and check in its small pipeline."""
        compiled, fingerprinter = (
            test.compiled,
            Fingerprinter(self._project, self._lake, test.bounds),
        )
        nodes = [*compiled.existing, *compiled.nodes.values()]
        found = [*map(fingerprinter.of_node, nodes), *map(fingerprinter.of_check, compiled.checks)]
        code = digest(
            [node.table for node in nodes], [(each.own.parts, each.reads) for each in found]
        )
        own = Fingerprint({part.TEST: code}).with_volatility(
            *(cause for each in found for cause in each.own.volatility)
        )
        files = tuple(file for each in found for file in each.files)
        scripts = frozenset(script for each in found for script in each.scripts)
        return FingerprintSpec(own, tuple(test.reads), files, scripts)

    def _code(self, node: Node) -> FingerprintSpec:
        assert node.code
        if isinstance(node.code, SeedCode):
            return self._seed(node.code, node.place)
        return (
            self._python(node.code) if isinstance(node.code, PythonCode) else self._query(node.code)
        )

    def _seed(self, seed: SeedCode, place: Place) -> FingerprintSpec:
        """By its bytes and not its time, so that a fresh checkout reuses it."""
        root = self._project.config.root
        listing = self._files(root, glob.escape(seed.path))
        try:
            content = content_digest(root / seed.path)
        except OSError as error:
            raise ProjectError(f"Cannot read it: {error.strerror}.", place=place) from error
        parts = {part.CODE: digest(seed.options), part.FILES: content}
        return FingerprintSpec(Fingerprint(self._shared | parts), (), (listing,))

    def _history(self, node: Node) -> Fingerprint:
        """What decides how new rows join the old."""
        if isinstance(node.update, Custom):
            script = self._script(node.update.script)
            return Fingerprint(
                {part.HISTORY: digest(script.parts, node.update.config)}, script.volatility
            )
        if not node.update and not node.writing.accumulates:
            return Fingerprint({})
        parts, cursor = {part.HISTORY: digest(node.update)}, cursor_of(node.update)
        if isinstance(node.update, History):
            parts[part.SNAPSHOT] = snapshot_key(node.update.unique_key)
        if cursor and self._bounds != Bounds():
            parts[part.WINDOW] = digest(self._bounds)
        return Fingerprint(
            parts, (Volatility(Cause.ROLLING_WINDOW),) if cursor and cursor.rolling else ()
        )

    def _script(self, script: Script) -> Fingerprint:
        parts = {
            part.CODE: script.digest,
            part.PACKAGES: self._packages(script.environment) or "not built yet",
        }
        network = [Volatility(Cause.INTERNET_ACCESS)] if script.internet_access else []
        return Fingerprint(parts, (*network, *script.volatility))

    def _query(self, code: SqlCode) -> FingerprintSpec:
        query = code.compiled
        queries: list[Query] = [query, *(inlined for _, inlined in query.inlined)]
        files = tuple(
            self._files(self._root(each), file.pattern) for each in queries for file in each.files
        )
        parts = {
            part.CODE: digest(
                [(normalized_sql(each.sql), each.selects) for each in queries],
                [t.key for t in query.reads],
            )
        }
        if code.parameters:
            parts[part.PARAMETERS] = digest(code.parameters)
        if files:
            parts[part.FILES] = digest([listing.digest for listing in files])
        volatility = [cause for each in queries for cause in each.volatility]
        if routine := query.routine:
            script = self._script(routine.python) if routine.python else Fingerprint({})
            signature = (routine.arguments, routine.returns, routine.is_table, routine.vectorized)
            parts |= script.parts | {
                part.CODE: digest(parts[part.CODE], signature, script.parts.get(part.CODE))
            }
            volatility += script.volatility
        volatility += [
            Volatility(Cause.UNTRACKED_FILES, each.pattern) for each in files if not each.digest
        ]
        own = Fingerprint(self._shared | parts).with_volatility(*volatility)
        return FingerprintSpec(own, query.reads, files, _scripts_in(query))

    def _root(self, query: Query) -> Path:
        if query.folder and self._lake:
            return self._lake.project_folder(query.folder)
        return self._project.config.root

    def _python(self, code: PythonCode) -> FingerprintSpec:
        from headrace.project.python.volatility import volatility_of_value

        project = self._project
        used = [use.name for use in code.parameters]
        secrets = [name for name in used if project.config.parameters[name].type == "secret"]
        values = {name: project.parameters[name] for name in used if name not in secrets}
        filters = [each.filter for each in code.inputs if each.filter]
        for predicate in filters:
            values |= predicate.parameters
        script = self._script(code)
        parts = script.parts | {
            part.CODE: digest(
                code.digest, [(each.argument, input_key(each)) for each in code.inputs]
            ),
            **({part.PARAMETERS: digest(values)} if values else {}),
        }
        volatility = [
            *(Volatility(Cause.SECRET, name) for name in secrets),
            *script.volatility,
            *(cause for name in used for cause in volatility_of_value(str(values.get(name, "")))),
            *(cause for predicate in filters for cause in predicate.compiled.volatility),
        ]
        own = Fingerprint(self._shared | parts).with_volatility(*volatility)
        return FingerprintSpec(own, tuple(code.reads), scripts=frozenset([script_key(code)]))


def _scripts_in(query: Query) -> frozenset[str]:
    routines = (each.routine for each in (query, *(inlined for _, inlined in query.inlined)))
    return frozenset(script_key(each.python) for each in routines if each and each.python)


def _sql(code: SqlCode | None) -> str | None:
    return normalized_sql(code.text.text) if code else None


def _contract(contract: Contract | None) -> object:
    """What affects rows in a contract: not its docs, nor columns listed only for audits."""
    if not contract:
        return None
    fields = [
        (f.name, f.type, f.date64) for f in contract.fields if f.type or contract.others != "keep"
    ]
    return (fields, contract.others, contract.casts, contract.ordered) if fields else None
