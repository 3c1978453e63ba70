"""How large data files are, and which small ones are joined."""

import math
from collections import defaultdict
from collections.abc import Sequence

from headrace.lake.format.objects import DataFile

#: About 250,000 rows, so that a change to a few rows rewrites little.
ROW_GROUPS_PER_FILE = 2
#: Half of a full file, at DuckDB's 122,880 rows in a row group.
_SMALL_FILE_ROWS = ROW_GROUPS_PER_FILE * 122_880 // 2
#: Up to this many rewritten rows share their files with the added ones. More get files of their
#: own, or they would be rewritten whenever the newest rows change again.
MAX_ROWS_MIXED_WITH_NEW = 20_000
#: So many small files of about one size are joined, so each row is rewritten only a few times.
_FAN_IN = 4
#: Files with fewer rows count as of one size.
_LEAST_ROWS = 4096


def files_to_join(files: Sequence[DataFile]) -> list[DataFile]:
    """The small files of each partition that has several."""
    partitions = defaultdict(list)
    for file in files:
        if file.rows < _SMALL_FILE_ROWS:
            partitions[file.partition].append(file)
    return [file for small in partitions.values() if len(small) > 1 for file in small]


def crowded(files: Sequence[DataFile], limit: int = _FAN_IN) -> list[DataFile]:
    """The small files of which a partition has `limit` or more of about one size."""
    tiers = defaultdict(list)
    for file in files:
        if file.rows < _SMALL_FILE_ROWS:
            tier = int(math.log(max(file.rows / _LEAST_ROWS, 1), _FAN_IN))
            tiers[file.partition, tier].append(file)
    return [file for tier in tiers.values() if len(tier) >= limit for file in tier]
