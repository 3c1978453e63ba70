"""The `table compact` command: join a table's small files, and publish that as a commit."""

from functools import partial

from msgspec import Struct

from headrace.core.errors import LakeError
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning import refs
from headrace.lake.versioning.commits import CommitMetadata
from headrace.lake.versioning.merge import publish
from headrace.pipeline.lake_info import RefLike, TableLike
from headrace.runner.publish.merge_checks import QueryRowChecker
from headrace.workspace.workspace import Workspace


class Compacted(Struct, frozen=True):
    table: str
    branch: str
    commit: str
    files_before: int
    files_after: int


def compact_table(workspace: Workspace, table: TableLike, branch: RefLike) -> Compacted:
    from headrace.engine.session import Session
    from headrace.write.writes import compact

    if not workspace.has_lake(config := workspace.config()):
        raise workspace.no_lake(config)
    with workspace.working() as opened, opened.lake.storage.scratch() as scratch:
        base = refs.existing(opened.lake.store, target := opened.existing_branch(branch))
        name, old = opened.find_table(table, target, base)
        if old.view:
            raise LakeError(f"{name} is a {old.kind}, and has no files to compact.")
        with Session(opened.lake, base.get, config.root, config.timezone, scratch) as session:
            new = session.interruptibly(partial(compact, session, old, name))
        row_checker = QueryRowChecker(opened.lake, config)
        tip = publish(target, base, {name: new}, CommitMetadata(f"Compact {name}"), row_checker)
        if tip.get(name) != new:
            raise LakeError(f"Another writer changed {name} meanwhile. Run the command again.")
    return Compacted(str(name), target, tip.id, _file_count(old), _file_count(new))


def _file_count(version: TableVersion) -> int:
    return sum(manifest.files for manifest in version.manifests)
