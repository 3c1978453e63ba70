"""The tests that a properties file lists for a table and its columns, under dbt's names."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from headrace.core.errors import ProjectError
from headrace.core.names import quote
from headrace.project.formats.dbt.jinja.context import BaseContext
from headrace.project.formats.dbt.manifest import GenericTest, Reference, Resource
from headrace.project.formats.dbt.parsing.properties import TEST_KEYS, own_config
from headrace.project.formats.dbt.settings.documents import YamlMapping, as_list

#: Options that older projects write among a test's arguments.
_CONFIG_KEYS = (
    *("severity", "tags", "enabled", "where", "limit", "warn_if", "error_if", "fail_calc"),
    *("store_failures", "store_failures_as", "meta", "database", "schema", "alias"),
)
_LONGEST_ALIAS = 63


def generic_tests(
    subject: Resource, entry: YamlMapping, folders: tuple[str, ...], context: BaseContext
) -> Iterator[Resource]:
    """Drafts of the tests in a resource's entry, whose file lies in `folders`."""
    for owner in (entry, *entry.entries("columns")):
        for written in (test for key in TEST_KEYS for test in as_list(owner.get(key))):
            place = written.place if isinstance(written, YamlMapping) else owner.place
            macro, arguments = _macro_and_arguments(written, owner)
            older = {key: arguments.pop(key) for key in _CONFIG_KEYS if key in arguments}
            config = context.evaluate(older | arguments.section("config"), place)
            arguments.pop("config", None)
            given, description = arguments.pop("name", None), arguments.pop("description", "")
            arguments.update(arguments.section("arguments"))
            arguments.pop("arguments", None)
            tags = subject.config["tags"] if subject.kind == "source" else []
            if owner is not entry:
                column = str(owner["name"])
                is_quoted = owner.get("quote", subject.properties.get("quoting", {}).get("column"))
                arguments.setdefault("column_name", quote(column) if is_quoted else column)
                tags = [*tags, *as_list(own_config(owner).get("tags"))]
            config["tags"] = [*tags, *as_list(config.get("tags"))]
            namespace, _, macro = macro.rpartition(".")
            reference = Reference(subject.name, None, subject.version, subject.source_name)
            test = GenericTest(macro, namespace or None, dict(arguments), reference)
            name, alias = (str(given),) * 2 if given else _names(test)
            yield Resource(
                kind="test",
                id=f"test.{subject.package}.{name}.{_digest(name, test)}",
                name=name,
                package=subject.package,
                place=place,
                fqn=(subject.package, *folders, name),
                config=config if alias == name else {"alias": alias} | config,
                properties={"description": description},
                language="sql",
                test=test,
            )


def _macro_and_arguments(written: Any, owner: YamlMapping) -> tuple[str, YamlMapping]:
    if isinstance(written, str):
        return written, YamlMapping.at(owner.place)
    if isinstance(written, YamlMapping) and "test_name" in written:
        arguments = YamlMapping.at(written.place, written)
        return str(arguments.pop("test_name")), arguments
    if isinstance(written, YamlMapping) and len(written) == 1:
        (macro,) = written
        return str(macro), YamlMapping.at(written.place, written.section(macro))
    raise ProjectError(
        "A test is a name, or a name with its arguments indented under it.",
        place=getattr(written, "place", owner.place),
    )


def _names(test: GenericTest) -> tuple[str, str]:
    """Its name, and the shorter one for a table of its failures."""
    subject = test.subject
    version = subject.version and f"v{subject.version}"
    words = (test.namespace, subject.source and "source", test.name, subject.source, subject.name)
    prefix = "_".join(filter(None, (*words, version)))
    values = [
        re.sub(r"\W+", "_", str(each), flags=re.ASCII)
        for key, value in sorted(test.arguments.items())
        if key != "model"
        for each in _items(value)
    ]
    name = f"{prefix}_{'__'.join(values)}"
    return name, name if len(name) <= _LONGEST_ALIAS else f"{prefix[:30]}_{_md5(name)}"


def _items(value: Any) -> Iterable[Any]:
    return (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    )


def _digest(name: str, test: GenericTest) -> str:
    """The end of dbt's id for the test, which tells apart two with one name."""

    def as_text(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: as_text(value[key]) for key in sorted(value, key=str)}
        return [as_text(item) for item in value] if isinstance(value, list) else str(value)

    subject = test.subject
    call = f"ref('{subject.name}', version='{subject.version}')" if subject.version else subject
    kwargs = test.arguments | {"model": f"{{{{ get_where_subquery({call}) }}}}"}
    metadata = {"kwargs": kwargs, "name": test.name, "namespace": test.namespace}
    return _md5(f"{name}{as_text(metadata)}")[-10:]


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
