"""A project's constants and enums: in files of their own, or private to one model."""

import re
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from headrace.core.errors import Place, ProjectError, did_you_mean
from headrace.core.names import literal
from headrace.project.declarations.constants import Constant, read_constant, tagged
from headrace.project.scopes import FolderScope, Scoped
from headrace.project.settings.config import Rendering
from headrace.project.syntax.options import Call, Options, Reader

T = TypeVar("T")

#: The value of each member of an enum, by its name.
Members = dict[str, str | int]


class Named(Generic[T]):
    """The constants, or the enums. A name that starts with `_` belongs to one model's file."""

    def __init__(self, what: str, read: Callable[[Reader], T], key: str) -> None:
        """`read` takes one from its options, of which `key` holds the value."""
        self._what, self._read, self._key = what, read, key
        self._public: Scoped[T] = Scoped(what)
        self._private: dict[str, dict[str, T]] = {}
        self._faulty: set[str] = set()

    def declare(self, block: Reader, scope: FolderScope) -> None:
        """Add a `CONSTANT (...)` or an `ENUM (...)`."""
        name, place = block.take("name", str, required=True), block.options.place
        if name and not re.fullmatch(r"[A-Za-z]\w*", name):
            block.fail("name", "This name must be a word that starts with a letter.")
        elif name and (thing := self._checked(name, block, place)) is not None:
            self._public.add(name, scope, place, thing)

    def declare_private(self, section: Reader, path: str) -> None:
        """Add the `constants (...)` or `enums (...)` of the model in the file `path`."""
        for name, value in section.options.items():
            options = Options(place := section.place(name))
            options.put(self._key, value, place)
            own = section.nested(value.options if isinstance(value, Call) else options, place, name)
            if not re.fullmatch(r"_[A-Za-z]\w*", name):
                self._faulty.add(name)
                section.fail(name, f"The name of a model's own {self._what} starts with one _.")
            elif (thing := self._checked(name, own, place)) is not None:
                self._private.setdefault(path, {})[name] = thing

    def seen_from(self, path: str) -> dict[str, T]:
        return self._public.seen_from(path) | self._private.get(path, {})

    def find(self, name: str, path: str) -> T | None:
        return self._private.get(path, {}).get(name) or self._public.find(name, path)

    def get(self, name: str, path: str) -> T:
        """The one that the file `path` sees. The error is empty if its fault is reported."""
        if (thing := self.find(name, path)) is not None:
            return thing
        if name in self._faulty:
            raise ProjectError()
        where = "in this model's header" if name.startswith("_") else f"under {self._what}s/"
        hint = did_you_mean(name, self.seen_from(path), f"Define it {where}.")
        raise ProjectError(f'There is no {self._what} "{name}".{hint}')

    def _checked(self, name: str, options: Reader, place: Place) -> T | None:
        try:
            return self._read(options)
        except ProjectError as error:
            options.problems += error.at(place)
            self._faulty.add(name)
            return None


class NamedValues:
    def __init__(self, rendering: Rendering = "value_list") -> None:
        self.constants: Named[Constant] = Named(
            "constant", lambda options: read_constant(options, rendering), "value"
        )
        self.enums: Named[Members] = Named("enum", _read_members, "members")

    def for_macro(self, path: str) -> dict[str, Any]:
        """What the `ctx` of a Python macro has of these, when the file `path` calls it."""
        constants, enums = self.constants.seen_from(path), self.enums.seen_from(path)
        return {
            "constants": {name: (tagged(c.value), c.sql) for name, c in constants.items()},
            "enums": {
                name: {member: (value, literal(value)) for member, value in members.items()}
                for name, members in enums.items()
            },
        }

    def member(self, enum: str, name: str | None, path: str) -> Constant:
        members = self.enums.get(enum, path)
        if not name:
            raise ProjectError(f'Name a member, as in @enum("{enum}").{next(iter(members))}.')
        if name not in members:
            hint = did_you_mean(name, members, f"It has {', '.join(members)}.")
            raise ProjectError(f'The enum "{enum}" has no member {name}.{hint}')
        return Constant(members[name], literal(members[name]))


def _read_members(options: Reader) -> Members:
    written = options.raw("members")
    options.finish()
    if not written or not isinstance(written, list | dict):
        raise ProjectError('An enum needs members, as in [A, B] or (A "a", B "b").')
    members = dict(written) if isinstance(written, dict) else {str(n): str(n) for n in written}
    if len(members) < len(written):
        raise ProjectError("This enum has a member twice. Keep one.")
    for name in members:
        if not re.fullmatch(r"[A-Z_][A-Z\d_]*", name):
            raise ProjectError(f'The member "{name}" must be a word in capitals.')
    if {type(value) for value in members.values()} not in ({str}, {int}):
        raise ProjectError("The values of an enum are all text, or all whole numbers.")
    return members
