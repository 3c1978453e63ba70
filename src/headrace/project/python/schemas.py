"""`TableSchema` classes as contracts."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from headrace.core.errors import ProjectError, did_you_mean, listed
from headrace.core.names import fold, quote
from headrace.pipeline.schema import FIELD_TYPES, Contract, Field, Lineage
from headrace.project.python.modules import Modules
from headrace.project.python.values import Evaluator, Expression, External

T = TypeVar("T")

_TYPE_NAMES = ("Any", *FIELD_TYPES, "Decimal", "List", "Struct")
_LINEAGE = re.compile(r"""\s*([^\[\]]+?)\s*\[\s*(['"])(.+)\2\s*\]\s*""")
_MAX_DECIMAL_DIGITS = 38


def annotated(evaluator: Evaluator, annotation: Expression) -> tuple[Expression, list[Expression]]:
    """An annotation's type and its extras. The type's own names need not exist."""
    if isinstance(annotation.node, ast.Constant) and isinstance(annotation.node.value, str):
        try:
            parsed = ast.parse(f"({annotation.node.value})", mode="eval").body
        except SyntaxError:
            return annotation, []
        annotation = annotation.child(ast.increment_lineno(parsed, annotation.node.lineno - 1))
    target = evaluator.follow(annotation)
    if isinstance(target, Expression) and isinstance(target.node, ast.Subscript):
        generic = evaluator.follow(target.child(target.node.value))
        names = (External("typing.Annotated"), External("Annotated"))
        if generic in names and isinstance(target.node.slice, ast.Tuple):
            first, *extras = map(target.child, target.node.slice.elts)
            return first, extras
    return annotation, []


def without_none(evaluator: Evaluator, annotation: Expression) -> tuple[Expression, bool]:
    """`T` of `T | None` or `Optional[T]`, and whether it was either."""
    match annotation.node:
        case (
            ast.BinOp(left=kind, op=ast.BitOr(), right=ast.Constant(value=None))
            | ast.BinOp(left=ast.Constant(value=None), op=ast.BitOr(), right=kind)
        ):
            return annotation.child(kind), True
        case ast.Subscript(value=generic, slice=kind):
            if evaluator.follow(annotation.child(generic)) == External("typing.Optional"):
                return annotation.child(kind), True
    return annotation, False


def find_schema(modules: Modules, files: Sequence[str], name: str) -> Contract:
    """The class that `output_schema` names: `Class` if that is unique, or `module.Class`."""
    qualifier, _, wanted = name.rpartition(".")
    found, others = [], []
    for path in modules.reachable_from(files):
        module, reader = modules.get(path), SchemaReader(Evaluator(modules, path))
        dotted = "." + path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for node in module.tree.body:
            if isinstance(node, ast.ClassDef) and reader.is_schema(Expression(module, node)):
                others.append(node.name)
                if node.name == wanted and dotted.endswith(f".{qualifier}" if qualifier else ""):
                    found.append((reader, Expression(module, node), f"{dotted[1:]}.{wanted}"))
    found = [each for each in found if each[2] == name] or found
    if not found:
        hint = did_you_mean(
            wanted, set(others) - {wanted}, "Define it in a Python file of the project."
        )
        raise ProjectError(f'output_schema: The project has no TableSchema class "{name}".{hint}')
    if len(found) > 1:
        raise ProjectError(
            f'output_schema: "{name}" is defined in {listed(c.place for _, c, _ in found)}. '
            f"Name its module, as in {found[0][2]}."
        )
    return found[0][0].contract(found[0][1])


class SchemaReader:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._fields: dict[Expression, dict[str, Field]] = {}
        self._reading: set[Expression] = set()

    def contract(self, reference: Expression) -> Contract:
        schema = self._class(reference)
        fields = tuple(self._attributes(schema).values())
        if not fields:
            raise schema.error(f"{schema.node.name} has no fields. Annotate one for each column.")
        seen = set()
        for field in fields:
            if fold(field.name) in seen:
                raise ProjectError(f'Two fields name the column "{field.name}".', place=field.place)
            seen.add(fold(field.name))
        return Contract(fields, "refuse", doc=ast.get_docstring(schema.node))

    def is_schema(self, target: object, depth: int = 0) -> bool:
        if isinstance(target, External):
            return target.sdk_name == "TableSchema"
        if not isinstance(target, Expression) or not isinstance(target.node, ast.ClassDef):
            return False
        try:
            return depth < 50 and any(
                self.is_schema(base, depth + 1) for base in self._bases(target)
            )
        except ProjectError:
            return False

    def _bases(self, schema: Expression) -> list[object]:
        return [self._evaluator.follow(schema.child(base)) for base in schema.node.bases]

    def _class(self, reference: Expression) -> Expression:
        target = self._evaluator.follow(reference)
        if isinstance(target, Expression) and self.is_schema(target):
            return target
        name = ast.unparse(reference.node)[:60]
        hint = did_you_mean(
            name, set(reference.module.bindings) - {name}, "Derive it from TableSchema."
        )
        raise reference.error(f"{name} is not a TableSchema class of the project.{hint}")

    def _attributes(self, schema: Expression) -> dict[str, Field]:
        """Fields by attribute name: those of the bases first, in the order that they are listed."""
        if schema in self._fields:
            return self._fields[schema]
        if schema in self._reading:
            raise schema.error(f"{schema.node.name} is defined in terms of itself.")
        self._reading.add(schema)
        try:
            fields: dict[str, Field] = {}
            for base in self._bases(schema):
                if isinstance(base, Expression) and isinstance(base.node, ast.ClassDef):
                    inherited = self._attributes(base)
                    # As in Python, a class's own field wins over that of a base it shares.
                    fields |= {
                        name: field
                        for name, field in inherited.items()
                        if name not in fields or fields[name] in self._overridden(base, name)
                    }
            for statement in schema.node.body:
                at = schema.child(statement)
                match statement:
                    case ast.AnnAssign(target=ast.Name(id=name), value=None):
                        fields[name] = self._field(name, at.child(statement.annotation))
                    case ast.AnnAssign() | ast.Assign() | ast.If() | ast.For():
                        raise at.error(
                            "Write a field as `name: Type`, or as "
                            "`name: Annotated[Type, TableField(...)]`."
                        )
        finally:
            self._reading.remove(schema)
        return self._fields.setdefault(schema, fields)

    def _overridden(self, schema: Expression, attribute: str) -> Iterator[Field | None]:
        """What an attribute is in each of a class's ancestors."""
        for base in self._bases(schema):
            if isinstance(base, Expression) and base in self._fields:
                yield self._fields[base].get(attribute)
                yield from self._overridden(base, attribute)

    def _field(self, attribute: str, annotation: Expression) -> Field:
        annotation, optional = without_none(self._evaluator, annotation)
        kind, extras = annotated(self._evaluator, annotation)
        kind, inner_optional = without_none(self._evaluator, kind)
        options: dict[str, Expression] = {}
        for extra in extras:
            if call := self._evaluator.call_to("TableField", extra):
                options = self._evaluator.arguments(call, "TableField")
            elif isinstance(extra.node, ast.Call):
                callee = extra.child(extra.node.func)
                if self._evaluator.is_undefined(callee) or self._evaluator.sdk_name(callee):
                    written = ast.unparse(callee.node)
                    raise extra.error(f"{written} is not defined. Import TableField from headrace.")
        name, doc = (self._option(options, key, str) for key in ("name", "doc"))
        nullable = self._option(options, "nullable", bool)
        if nullable is False and (optional or inner_optional):
            raise annotation.error(f'"{attribute}" is both optional and nullable=False. Keep one.')
        return Field(
            name or attribute,
            annotation.place,
            self._type(kind),
            doc,
            True if optional or inner_optional else nullable,
            date64=self._evaluator.sdk_name(kind) == "Date64",
            lineage=self._lineage(options["lineage"]) if "lineage" in options else None,
            renamed_from=self._option(options, "renamed_from", str),
        )

    def _option(self, options: dict[str, Expression], key: str, kind: type[T]) -> T | None:
        value = self._evaluator.literal(options[key], key) if key in options else None
        if value is not None and not isinstance(value, kind):
            raise options[key].error(f'"{key}" must be a {kind.__name__}, not {value!r}.')
        return value

    def _type(self, annotation: Expression, depth: int = 0) -> str | None:
        target = self._evaluator.follow(without_none(self._evaluator, annotation)[0])
        name = target.sdk_name if isinstance(target, External) else None
        if name == "Any" or name in FIELD_TYPES:
            return FIELD_TYPES.get(name)
        if isinstance(target, Expression) and self.is_schema(target):
            return self._struct(target)
        if isinstance(target, Expression) and isinstance(target.node, ast.Subscript) and depth < 50:
            generic = self._evaluator.follow(target.child(target.node.value))
            argument = target.child(target.node.slice)
            if generic in (External("headrace.List"), External("list"), External("typing.List")):
                return f"{self._nested(self._type(argument, depth + 1), argument)}[]"
            if generic == External("headrace.Struct"):
                return self._struct(argument)
            if generic == External("headrace.Decimal"):
                match self._evaluator.literal(argument, "A decimal's size"):
                    case [int(digits), int(scale)] if (
                        0 <= scale <= digits and 0 < digits <= _MAX_DECIMAL_DIGITS
                    ):
                        return f"DECIMAL({digits},{scale})"
                raise argument.error("Write Decimal[digits, scale], with at most 38 digits.")
        written = ast.unparse(annotation.node)[:60]
        last = written.rpartition(".")[2]
        raise annotation.error(
            f"{written} is not a field type.{did_you_mean(last, set(_TYPE_NAMES) - {last})} Import "
            f"one from headrace: Any, {listed(FIELD_TYPES)}, Decimal[12, 2], List[String] or "
            "Struct[Schema]."
        )

    def _struct(self, reference: Expression) -> str:
        fields = self.contract(reference).fields
        if strict := next((field for field in fields if field.nullable is False), None):
            message = "Headrace does not support nullable=False inside a struct. Remove it."
            raise ProjectError(message, place=strict.place)
        typed = (f"{quote(field.name)} {self._nested(field.type, reference)}" for field in fields)
        return f"STRUCT({', '.join(typed)})"

    def _nested(self, kind: str | None, at: Expression) -> str:
        if kind is None:
            raise at.error(
                "Any cannot be part of a list or a struct. Declare the whole field as Any."
            )
        return kind

    def _lineage(self, expression: Expression) -> Lineage:
        target = self._evaluator.follow(expression)
        if isinstance(target, Expression) and isinstance(target.node, ast.Subscript):
            attribute = self._evaluator.literal(target.child(target.node.slice), "A field's name")
            return self._from_class(target.child(target.node.value), str(attribute))
        text = self._evaluator.literal(expression, "lineage")
        if not (match := _LINEAGE.fullmatch(str(text))):
            raise expression.error("""Write lineage as Schema["attribute"] or "table['column']".""")
        named = expression.child(ast.Name(match[1], lineno=expression.node.lineno))
        if match[1] in expression.module.bindings and self.is_schema(self._evaluator.follow(named)):
            return self._from_class(named, match[3])
        return Lineage(match[1], match[3])

    def _from_class(self, reference: Expression, attribute: str) -> Lineage:
        schema = self._class(reference)
        fields = self._attributes(schema)
        if attribute not in fields:
            by_column = next(
                (key for key, field in fields.items() if field.name == attribute), None
            )
            hint = did_you_mean(attribute, fields, f"Its attributes are {listed(fields)}.")
            if by_column:
                hint = f' Lineage takes the attribute, not the column: write "{by_column}".'
            raise reference.error(
                f'lineage: {schema.node.name} has no attribute "{attribute}".{hint}'
            )
        return Lineage(schema.node.name, fields[attribute].name, fields[attribute])
