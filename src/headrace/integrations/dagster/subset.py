"""Translating the assets and checks that Dagster selected into `headrace` commands."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dagster import AssetCheckKey, AssetKey, OpExecutionContext

from headrace.core.errors import ProjectError
from headrace.integrations.dagster.dag import Dag, DagLike, Entry
from headrace.integrations.dagster.specs import DAG, ID, subjects

_CHECK_COMMANDS = {
    "audit": "audit",
    "expectation": "audit",
    "sql_test": "test",
    "scenario": "test",
    "python_check": "check",
}
#: The options of a build that are passed on to the commands which run checks alone.
_SHARED_OPTIONS = (
    "--project-dir",
    "--lake",
    "--target",
    "--param",
    "--vars",
    "--branch",
    "--virtual-env",
    "--defer-to",
    "--defer-sources-to",
)


@dataclass(frozen=True)
class Subset:
    dag: Dag
    #: By the ids of the artifact.
    assets: dict[str, AssetKey]
    checks: tuple[tuple[str, AssetCheckKey], ...]

    @staticmethod
    def of(context: OpExecutionContext, dag: DagLike | None) -> "Subset":
        definition = context.assets_def
        assets = [definition.specs_by_key[key] for key in context.selected_asset_keys]
        checks = [c for c in definition.check_specs if c.key in context.selected_asset_check_keys]
        metadata = [*(spec.metadata for spec in assets), *(spec.metadata for spec in checks)]
        if not metadata or not all(DAG in each for each in metadata):
            raise ProjectError("Pass context= only in a function decorated with @headrace_assets.")
        return Subset(
            Dag(dag) if dag else metadata[0][DAG],
            {spec.metadata[ID]: spec.key for spec in assets},
            tuple((spec.metadata[ID], spec.key) for spec in checks),
        )

    def commands(self, arguments: Sequence[str]) -> list[list[str]]:
        """The arguments narrowed to the subset, unless they have a selection of their own."""
        if any(word.startswith(("--select", "-s")) for word in arguments):
            return [list(arguments)]
        verb = command_name(arguments)
        checks = [self.dag.checks[name] for name, _ in self.checks]
        if verb and verb in _CHECK_COMMANDS.values():
            return list(self._check_commands(verb, arguments, checks))
        if verb not in ("build", "run"):
            return [list(arguments)]
        commands = list(self._build_commands(arguments))
        # Dagster can choose a check without its asset, which must then not be built.
        alone = [check for check in checks if self.assets.keys().isdisjoint(subjects(check))]
        for other in dict.fromkeys(_CHECK_COMMANDS.values()):
            commands += self._check_commands(other, [other, *_shared_options(arguments)], alone)
        return commands

    def _build_commands(self, arguments: Sequence[str]) -> Iterator[list[str]]:
        chosen = {*self.assets, *filter(None, map(self.dag.loader_of, self.assets))}
        others = [node for name, node in self.dag.nodes.items() if name not in chosen]
        if chosen and all(node["kind"] == "source" for node in others):
            yield list(arguments)
        elif selection := _options("--select", self._declared(chosen)):
            # A selected Python node would bring its Python ancestors along.
            unwanted = [n["id"] for n in others if n["kind"] in ("loader", "task", "asset")]
            yield [*arguments, *selection, *_options("--exclude", unwanted)]

    def _check_commands(
        self, verb: str, arguments: Sequence[str], checks: list[Entry]
    ) -> Iterator[list[str]]:
        if not (checks := [check for check in checks if _CHECK_COMMANDS[check["kind"]] == verb]):
            return
        if verb == "audit":
            each = [self._declared(subjects(check)) for check in checks]
            # No selector reaches a check that is only about undeclared tables.
            names = [name for some in each for name in some] if all(each) else []
        else:
            names = [f"{verb}:{check['name']}" for check in checks]
        yield [*arguments, *_options("--select", names)]

    def _declared(self, names: Iterable[str]) -> list[str]:
        """Only the nodes that the project declares. No selector matches the others."""
        return [name for name in names if "path" in self.dag.nodes[name]]


def command_name(arguments: Sequence[str]) -> str | None:
    """The first word that is neither an option nor an option's value."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        if not word.startswith("-") and before not in _SHARED_OPTIONS:
            return word
    return None


def _shared_options(arguments: Sequence[str]) -> Iterator[str]:
    for before, word in zip(["", *arguments], arguments, strict=False):
        if before in _SHARED_OPTIONS or word.partition("=")[0] in _SHARED_OPTIONS:
            yield word


def _options(option: str, names: Iterable[str]) -> list[str]:
    # A character that means something in a selector is matched by a wildcard.
    selectors = sorted({re.sub(r"[\s,~+*\[]", "?", name) for name in names})
    return [f"{option}={selector}" for selector in selectors]
