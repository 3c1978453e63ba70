"""Keys and values that remember their lines, whichever kind of file they came from."""

from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec

from headrace.core.errors import Place, Problem, ProjectError, did_you_mean, listed

_WANTED = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    list: "a list",
    list[str]: "a list of text",
    list[str | int]: "a list of names",
}


class Options(dict[str, Any]):
    """A mapping from a header, or from a TOML or YAML file."""

    __slots__ = ("place", "places")

    def __init__(self, place: Place) -> None:
        self.place = place
        self.places: dict[str, Place] = {}

    def put(self, key: str, value: object, place: Place) -> None:
        self[key] = value
        self.places[key] = place

    def put_once(self, key: str, value: object, place: Place) -> None:
        if key in self:
            message = f'"{key}" is already set at {self.places[key]}. Keep one.'
            raise ProjectError(message, place=place)
        self.put(key, value, place)

    def overlaid(self, other: "Options", deep: bool = False) -> "Options":
        """These options with the other's on top. With `deep`, sections merge too."""
        merged = Options(other.place)
        merged.update(self | other)
        merged.places = self.places | other.places
        for key, value in other.items() if deep else ():
            if isinstance(value, Options) and isinstance(self.get(key), Options):
                merged[key] = self[key].overlaid(value, deep)
        return merged


class Call(NamedTuple):
    """A name with options, such as `unique (severity warn)`."""

    name: str
    options: Options


def located(value: Any, place: Place) -> Any:
    """A value with its dicts as options, all at one place."""
    if isinstance(value, list):
        return [located(item, place) for item in value]
    if not isinstance(value, dict):
        return value
    options = Options(place)
    for key, item in value.items():
        options.put(key, located(item, place), place)
    return options


class Reader:
    """Takes typed values out of options and collects mistakes. `finish` reports unknown keys."""

    def __init__(self, options: Options, problems: list[Problem], what: str) -> None:
        self.options = options
        self.problems = problems
        self._what = what
        self._known: dict[str, None] = {}

    def place(self, key: str) -> Place:
        return self.options.places.get(key, self.options.place)

    def fail(self, key: str, message: str) -> None:
        self.problems.append(Problem(message, self.place(key)))

    def warn(self, key: str, message: str) -> None:
        self.problems.append(Problem(message, self.place(key), "warning"))

    def untaken(self, keys: Collection[str]) -> list[str]:
        """Which of `keys` are set but were never taken. `finish` will not report them."""
        found = [key for key in self.options if key in keys and key not in self._known]
        self._known.update(dict.fromkeys(keys))
        return found

    def raw(self, key: str) -> Any:
        self._known[key] = None
        return self.options.get(key)

    def take(self, key: str, kind: Any, required: bool = False) -> Any:
        """A key's value if it is of `kind`, else None."""
        self._known[key] = None
        if (value := self.options.get(key)) is None:
            if required:
                choices = f": {listed(get_args(kind))}" if get_origin(kind) is Literal else ""
                self.fail(key, f'{self._what} needs "{key}"{choices}.')
            return None
        if type(value) is kind:
            return value
        if get_origin(kind) is Literal:
            return self._choice(key, value, get_args(kind))
        try:
            value = str(value) if isinstance(value, str) else value  # Less what YAML's reader adds.
            return msgspec.convert(value, kind, strict=kind not in (bool, int))
        except msgspec.ValidationError:
            self.fail(
                key, f'"{key}" must be {_WANTED.get(kind, "another kind of value")}, not {value!r}.'
            )
            return None

    def section(self, key: str, what: str | None = None) -> "Reader":
        return self.nested(self.raw(key), self.place(key), what or f'"{key}"')

    def sections(self, key: str, what: str) -> Iterator[tuple[str, "Reader"]]:
        """The named sections under a key."""
        if self.raw(key) is not None:
            outer = self.section(key)
            for name in outer.options:
                yield name, outer.section(name, f'{what} "{name}"')

    def entries(self, key: str, what: str) -> Iterator["Reader"]:
        """The mappings in a list."""
        for item in self.take(key, list) or ():
            yield self.nested(item, self.place(key), what)

    def nested(self, value: object, place: Place, what: str) -> "Reader":
        if value is not None and not isinstance(value, Options):
            self.problems.append(
                Problem(f"{what} must hold keys and values, not {value!r}.", place)
            )
            return Reader(Options(place), [], what)
        return Reader(Options(place) if value is None else value, self.problems, what)

    def finish(self, unsupported: Collection[str] = ()) -> None:
        """Report the keys that nothing took. `unsupported` ones are real in another tool."""
        for key in self.options:
            if key in self._known:
                continue
            if key in unsupported:
                self.fail(key, f'Headrace does not support "{key}". Remove it.')
            else:
                hint = did_you_mean(key, self._known, f"Its keys are {listed(self._known, 30)}.")
                if key in ("tests", "data_tests") and "audits" in self._known:
                    hint = ' Checks of the data are "audits".'
                self.fail(key, f'{self._what} has no key "{key}".{hint}')

    def _choice(self, key: str, value: object, choices: tuple[str, ...]) -> str | None:
        for choice in choices:
            if choice.lower() == str(value).lower():
                return choice
        hint = did_you_mean(str(value), choices)
        self.fail(key, f'"{key}" cannot be "{value}".{hint} Use one of {listed(choices)}.')
        return None


class Number(float):
    """A float from a file, with its spelling: as a version or a decimal, 3.10 is not 3.1."""

    spelling: str

    @classmethod
    def of(cls, spelling: str) -> "Number":
        number = cls(spelling)
        number.spelling = spelling
        return number
