"""A versioned model's entry, as one entry for each version."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from headrace.core.errors import ProjectError
from headrace.project.formats.dbt.parsing.properties import TEST_KEYS, own_config
from headrace.project.formats.dbt.settings.documents import YamlMapping, as_list


class ModelVersion(NamedTuple):
    #: The name of its file, less the suffix.
    stem: str
    version: str
    latest: str
    entry: YamlMapping


def model_versions(model: YamlMapping, stems: Collection[str]) -> Iterator[ModelVersion]:
    versions = model.entries("versions", required="v")
    numbers = [str(each["v"]) for each in versions]
    latest = str(model.get("latest_version", max(numbers, key=_order)))
    if latest not in numbers:
        raise ProjectError(f"latest_version is {latest}, which is not listed.", place=model.place)
    for number, own in zip(numbers, versions, strict=True):
        stem = own.get("defined_in") or f"{model['name']}_v{number}"
        if stem not in stems and number == latest:
            stem = model["name"]
        has_tests = any(key in own for key in TEST_KEYS)
        shared = {
            key: value for key, value in model.items() if not (has_tests and key in TEST_KEYS)
        }
        entry = YamlMapping.at(own.place, shared | own)
        entry["config"] = own_config(model) | own_config(own)
        entry["columns"] = _columns(model, own)
        del entry["versions"]
        yield ModelVersion(stem, number, latest, entry)


def _columns(model: YamlMapping, version: YamlMapping) -> list[YamlMapping]:
    listed = version.entries("columns", required=None)
    own = {each["name"]: each for each in listed if "name" in each}
    choice = next((each for each in listed if "name" not in each), YamlMapping())
    included, excluded = choice.get("include", "all"), as_list(choice.get("exclude"))
    inherited = {
        each["name"]: each
        for each in model.entries("columns")
        if (included in ("all", "*") or each["name"] in as_list(included))
        and each["name"] not in excluded
    }
    return list((inherited | own).values())


def _order(version: str) -> tuple[float, str]:
    try:
        return float(version), version
    except ValueError:
        return float("inf"), version
