"""Headrace's selectors as a selection of Dagster assets, from the artifact alone."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from dagster import AssetsDefinition, AssetSelection

from headrace.graph.errors import ProjectError, did_you_mean
from headrace.graph.names import fold
from headrace.integrations.dagster.dag import Dag, Entry
from headrace.integrations.dagster.specs import DAG, ID

Selectors = str | Sequence[str] | None

_TERM = re.compile(r"(\+?)(.*?)(\+?)")


def build_headrace_asset_selection(
    assets: AssetsDefinition | Sequence[AssetsDefinition],
    select: Selectors = None,
    exclude: Selectors = None,
) -> AssetSelection:
    """The assets that `--select` and `--exclude` mean, with their checks."""
    definitions = [assets] if isinstance(assets, AssetsDefinition) else assets
    specs = [spec for each in definitions for spec in each.specs if DAG in spec.metadata]
    if len(dags := {spec.metadata[DAG] for spec in specs}) != 1:
        raise ProjectError("Give the assets of one function decorated with @headrace_assets.")
    chosen = selected(dags.pop(), select, exclude)
    return AssetSelection.assets(*(spec.key for spec in specs if spec.metadata[ID] in chosen))


def selected(dag: Dag, select: Selectors, exclude: Selectors) -> set[str]:
    return (_union(dag, select) if select else set(dag.nodes)) - _union(dag, exclude)


def _union(dag: Dag, selectors: Selectors) -> set[str]:
    text = selectors if isinstance(selectors, str) else " ".join(selectors or ())
    found: set[str] = set()
    for word in text.split():
        found |= set.intersection(*(_term(dag, term) for term in word.split(",")))
    return found


def _term(dag: Dag, term: str) -> set[str]:
    match = _TERM.fullmatch(term)
    assert match
    start, between, end = match[2].partition("~")
    found = _named(dag, start)
    if between:
        found = _closure(found, dag.children) & _closure(_named(dag, end), dag.parents)
    upstream = _closure(found, dag.parents) if match[1] else found
    return upstream | (_closure(found, dag.children) if match[3] else found)


def _named(dag: Dag, word: str) -> set[str]:
    kind, colon, pattern = word.partition(":")
    if not colon:
        kind, pattern = "path" if "/" in word else "", word
    pattern = fold(pattern.removeprefix("./").rstrip("/"))
    names = {key: _spellings(node, kind) for key, node in dag.nodes.items()}
    found = {key for key, each in names.items() if any(fnmatchcase(fold(s), pattern) for s in each)}
    if not found:
        hint = did_you_mean(pattern, (name for each in names.values() for name in each))
        raise ProjectError(f'The selector "{word}" matches nothing.{hint}')
    return found


def _spellings(node: Entry, kind: str) -> list[str]:
    if kind == "tag":
        return list(node.get("tags", ()))
    if kind == "path":
        path = PurePosixPath(node.get("path", ""))
        return [str(each) for each in (path, *path.parents) if each.name]
    if kind not in ("", node["kind"]):
        return []
    has_table = node["kind"] in ("model", "seed")
    return [node["name"], node["target"]["qualified_name"]] if has_table else [node["name"]]


def _closure(start: set[str], edges: Mapping[str, list[str]]) -> set[str]:
    found, pending = set(start), list(start)
    while pending:
        new = set(edges.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
