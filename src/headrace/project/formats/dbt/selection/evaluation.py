"""Which resources a selector comes to, with their relatives and their tests."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from headrace.core.errors import ProjectError, did_you_mean, listed
from headrace.pipeline.selectors import closure
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.selection.methods import matcher
from headrace.project.formats.dbt.selection.syntax import Criterion, Expression, from_definition

TESTS = ("test", "unit_test")
_MODES = ("eager", "cautious", "buildable", "empty")


class _Found(NamedTuple):
    ids: set[str]
    #: With the tests of which only some parents are selected. Another term may select the rest.
    possible: set[str]


class Evaluation:
    def __init__(
        self,
        resources: Mapping[str, Resource],
        root_package: str,
        definitions: Mapping[str, Any],
        mode: str,
    ) -> None:
        """`definitions` are those of selectors.yml, and `mode` is the indirect selection."""
        #: The criteria that have found nothing.
        self.unmatched: list[Criterion] = []
        self._resources, self._root_package = resources, root_package
        self._definitions, self._mode = definitions, mode
        self._parents = {key: list(each.depends_on) for key, each in resources.items()}
        self._children = defaultdict[str, list[str]](list)
        for key, parents in self._parents.items():
            for parent in parents:
                self._children[parent].append(key)

    def ids(self, expression: Expression) -> set[str]:
        return self._found(expression, ()).ids

    def _found(self, expression: Expression, within: Sequence[str]) -> _Found:
        """`within` are the named selectors that led here."""
        if isinstance(expression, Criterion):
            return self._by_criterion(expression, within)
        parts = [self._found(each, within) for each in expression.parts] or [_Found(set(), set())]
        ids, possible = (
            reduce(getattr(set, expression.operator), s) for s in zip(*parts, strict=True)
        )
        return _Found(ids | self._covered(possible - ids, ids, self._mode), ids | possible)

    def _by_criterion(self, criterion: Criterion, within: Sequence[str]) -> _Found:
        if (mode := criterion.indirect_selection or self._mode) not in _MODES:
            raise ProjectError(f'"{mode}" is no indirect selection. Use one of {listed(_MODES)}.')
        if criterion.method == "selector":
            return _Found(
                *(
                    self._with_relatives(each, criterion)
                    for each in self._named(criterion.value, within)
                )
            )
        matches = matcher(criterion, self._root_package)
        if not (ids := {key for key, each in self._resources.items() if matches(each)}):
            self.unmatched.append(criterion)
        ids = self._with_relatives(ids, criterion)
        children = {child for key in ids for child in self._children[key] if mode != "empty"}
        tests = {key for key in children if self._resources[key].kind in TESTS}
        return _Found(
            ids | (tests if mode == "eager" else self._covered(tests, ids, mode)), ids | tests
        )

    def _named(self, name: str, within: Sequence[str]) -> _Found:
        if name in within:
            raise ProjectError(f'The selector "{name}" is defined by itself in selectors.yml.')
        if name not in self._definitions:
            hint = did_you_mean(name, self._definitions)
            raise ProjectError(f'selectors.yml has no selector "{name}".{hint}')
        return self._found(from_definition(self._definitions[name]), (*within, name))

    def _with_relatives(self, ids: set[str], criterion: Criterion) -> set[str]:
        if criterion.childrens_parents:
            return closure(closure(ids, self._children), self._parents)
        parents = closure(ids, self._parents, criterion.parents)
        return parents | closure(ids, self._children, criterion.children)

    def _covered(self, tests: set[str], ids: set[str], mode: str) -> set[str]:
        """The tests all of whose parents are selected, or for "buildable" are upstream."""
        if not tests or mode not in ("cautious", "buildable"):
            return set()
        if mode == "buildable":
            sources = {key for key, each in self._resources.items() if each.kind == "source"}
            ids = closure(ids, self._parents) | sources
        return {key for key in tests if ids.issuperset(self._parents[key])}
