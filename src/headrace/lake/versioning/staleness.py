"""The models of a commit whose inputs have changed since they were built."""

from collections import defaultdict

from headrace.core.names import TableName
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import Pin
from headrace.pipeline.selectors import closure


def stale_models(snapshot: Snapshot) -> list[TableName]:
    """Models with a changed input, and all downstream of them. Changes to code are not seen."""
    entries = {entry.name.key: entry for entry in snapshot.entries()}
    built = snapshot.versions(entry for entry in entries.values() if entry.owner)
    read = {key for version in built.values() for key in version.inputs}
    inputs = snapshot.versions(entries[key] for key in read & entries.keys())
    contents = {name.key: version.content for name, version in inputs.items()}
    stale, readers = set(), defaultdict(list)
    for name, version in built.items():
        for key, content in version.inputs.items():
            readers[key].append(name.key)
            if contents.get(key) != content and not Pin.is_alias(key):
                stale.add(name.key)
    return [entries[key].name for key in sorted(closure(stale, readers))]
