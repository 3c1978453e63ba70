"""How large data files are, and which small ones are joined."""

from collections import defaultdict
from collections.abc import Sequence

from headrace.lake.format.objects import DataFile

#: About a million rows, so that a change to a few rows rewrites little.
ROW_GROUPS_PER_FILE = 8
#: Half of a full file, at DuckDB's 122,880 rows in a row group.
_SMALL_FILE_ROWS = ROW_GROUPS_PER_FILE * 122_880 // 2
#: Up to this many rewritten rows share their files with the added ones. More get files of their
#: own, or they would be rewritten whenever the newest rows change again.
MAX_ROWS_MIXED_WITH_NEW = 20_000


def files_to_join(files: Sequence[DataFile]) -> list[DataFile]:
    """The small files of each partition that has several."""
    partitions = defaultdict(list)
    for file in files:
        if file.rows < _SMALL_FILE_ROWS:
            partitions[file.partition].append(file)
    return [file for small in partitions.values() if len(small) > 1 for file in small]
