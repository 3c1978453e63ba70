"""Fingerprints of work that uses values from the environment.

No plain digest covers such a value: it could be guessed. Code is known by its text with the
variables' names, and the values by a keyed digest, which differs between users. So a fingerprint
may differ though nothing changed, and that alone must not change a table with history.
"""

from collections.abc import Callable

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.core.secrets.digests import are_comparable, keyed_digest
from headrace.lake.format import fingerprint_parts as part
from headrace.pipeline.checks import Check, Test
from headrace.pipeline.code import PythonCode, SeedCode, SqlCode
from headrace.pipeline.env_vars import concealed_code, variables_in
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.pipeline.nodes import Node
from headrace.project.settings.variables import Variables


class KeyedParts:
    """Replaces the parts of a fingerprint that cover such values with keyed digests."""

    def __init__(self, variables: Variables, code_digest: Callable[[Node], str]) -> None:
        self._variables, self._code_digest = variables, code_digest
        #: A digest of each function's text with names for values, and of those that it calls.
        self._functions: dict[TableName, str] = {}
        self._private_functions: set[TableName] = set()
        #: The nodes with a keyed part, and all that read them.
        self._keyed: set[TableName] = set()

    def of_node(self, node: Node, plain: Fingerprint) -> Fingerprint:
        """Nodes must come in running order."""
        parts, called = dict(plain.parts), [table for table in node.reads if table.is_function]
        if self._uses_values(node.code) or not self._private_functions.isdisjoint(called):
            parts |= _keyed(parts, part.FILES) | {part.ENVIRONMENT: _environment(plain)}
            parts[part.CODE] = self._code_digest(replace(node, code=_concealed(node.code)))
            if called:
                parts[part.FUNCTIONS] = digest([self._functions.get(table) for table in called])
            if node.table.is_function:
                self._private_functions.add(node.table)
        if node.table.is_function:
            self._functions[node.table] = digest(parts[part.CODE], parts.get(part.FUNCTIONS))
        if self._uses_values(node.overwrite_filter) or self._has_private_options(node):
            parts |= _keyed(parts, part.OPTIONS, part.HISTORY)
            parts |= _keyed(parts, part.CODE) if isinstance(node.code, SeedCode) else {}
        if parts == plain.parts and self._keyed.isdisjoint(node.reads):
            return plain
        self._keyed.add(node.table)
        return replace(plain, parts=parts | ({part.KEY: keyed_digest()} if node.update else {}))

    def of_check(self, check: Check, plain: Fingerprint) -> Fingerprint:
        is_private = self._uses_values(getattr(check, "code", None))
        if is_private or (isinstance(check, Test) and self._variables.from_environment):
            return replace(
                plain, parts=plain.parts | _keyed(plain.parts, part.CODE, part.FILES, part.TEST)
            )
        return plain

    def _uses_values(self, code: object) -> bool:
        if isinstance(code, PythonCode):
            return any(self._uses_values(each.filter) for each in code.inputs)
        if not isinstance(code, SqlCode):
            return False
        stored = variables_in(code.query) if code.query else []
        for name in stored:  # A view of the lake may name some that the project does not.
            self._variables.text(f"ENV:{name}")
        return bool(stored or code.environment)

    def _has_private_options(self, node: Node) -> bool:
        if not (values := self._variables.in_options):
            return False
        options = ascii((node.update, node.code if isinstance(node.code, SeedCode) else None))
        return any(ascii(value)[1:-1] in options for value in values)


def has_same_logic(now: Fingerprint, before: Fingerprint) -> bool:
    """Whether the code and its functions are the same, and no value in them is known to differ."""
    new, old = now.parts.get(part.ENVIRONMENT), before.parts.get(part.ENVIRONMENT)
    if new and not old:  # Format 1 kept plain digests.
        return new == _environment(before)
    if new and old and new != old and are_comparable(new, old):
        return False
    return all(now.parts.get(key) == before.parts.get(key) for key in (part.CODE, part.FUNCTIONS))


def may_be_unchanged(now: Fingerprint, before: Fingerprint) -> bool:
    """Whether a table's last build may have had these very inputs, under another user's key."""
    return bool(before.key and now.parts.get(part.KEY) != before.parts.get(part.KEY))


def was_read_under_another_key(now: Fingerprint, before: Fingerprint | None) -> bool:
    """Whether what its Python read may be the same as at its last build, though it seems not."""
    new, old = now.parts.get(part.READS_KEY), before and before.parts.get(part.READS_KEY)
    return bool(new and old and new != old)


def _environment(plain: Fingerprint) -> str:
    return keyed_digest(plain.parts.get(part.CODE), plain.parts.get(part.FUNCTIONS))


def _keyed(parts: dict[str, str], *names: str) -> dict[str, str]:
    return {name: keyed_digest(parts[name]) for name in names if name in parts}


def _concealed(
    code: SqlCode | PythonCode | SeedCode | None,
) -> SqlCode | PythonCode | SeedCode | None:
    if isinstance(code, PythonCode):
        inputs = (replace(i, filter=i.filter and concealed_code(i.filter)) for i in code.inputs)
        return replace(code, inputs=tuple(inputs))
    return concealed_code(code) if isinstance(code, SqlCode) else code
