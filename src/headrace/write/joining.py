"""Joining a table's small files as appends pile them up, with no command from the user."""

from collections import defaultdict
from itertools import dropwhile

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.lake.format.objects import DataFile, TableVersion
from headrace.lake.manifests import files_beyond, with_files, without_files
from headrace.lake.versioning.appends import joinable, joined_batch
from headrace.write.data_files import write_files
from headrace.write.file_sizes import crowded

#: More than an update in part allows, as the table's readers must compare the joined files.
_MOST_SMALL_FILES = 16


def join_older_files(
    session: Session, before: TableVersion, after: TableVersion, subject: object, is_batch: bool
) -> TableVersion:
    """`after`, with the small files joined that an append has carried over from `before`."""
    store = session.lake.store
    if sum(manifest.files for manifest in after.manifests) <= _MOST_SMALL_FILES:
        return after
    new = {file.path for file in files_beyond(store, after.manifests, before.manifests)}
    held = session.lake.files(after)
    older = [file for file in held if file.path not in new]
    groups = [crowded([f for f in older if f.batch or not is_batch], _MOST_SMALL_FILES)]
    if is_batch and groups[0]:
        assert isinstance(subject, TableName)
        groups = [crowded(each, _MOST_SMALL_FILES) for each in joinable(store, subject, groups[0])]
    if not new or not (small := next(filter(None, groups), None)):
        return after
    files = write_files(session, session.scan_files(after.schema, small), after, subject, "data")
    if is_batch:
        sources: defaultdict[object, list[DataFile]] = defaultdict(list)
        for file in small:
            sources[file.partition].append(file)
        files = [replace(file, batch=joined_batch(sources[file.partition])) for file in files]
    gone = {file.path for file in small}
    later = list(dropwhile(lambda file: file.path not in gone, held))
    # The joined files take the place of the first, so that the newest appends stay last.
    rest = without_files(store, after.manifests, {file.path for file in later})
    files += [file for file in later if file.path not in gone]
    return replace(after, manifests=with_files(store, rest, files))
