"""`partitioned_by`, as Iceberg's transforms of columns."""

import re
from typing import cast, get_args

from headrace.core.errors import did_you_mean, listed
from headrace.pipeline.schema import Partition, Transform
from headrace.project.syntax.lists import list_items, read_names
from headrace.project.syntax.options import Reader

_CALL = re.compile(r"(\w+)\s*(?:\[(\d+)\])?\s*\((.*)\)", re.DOTALL)
_SIZED = ("bucket", "truncate")


def read_partitioning(reader: Reader) -> tuple[Partition, ...]:
    partitions = []
    for item in read_names(reader, "partitioned_by"):
        if not (call := _CALL.fullmatch(item.strip())):
            partitions.append(Partition(list_items(item)[0] if item.startswith('"') else item))
            continue
        transform = call[1].lower().removesuffix("s")
        arguments = list_items(call[3]) + ([call[2]] if call[2] else [])
        sizes = [int(a) for a in arguments if re.fullmatch(r"\d{1,9}", a)]
        columns = [a for a in arguments if not re.fullmatch(r"-?\d+", a)]
        if transform not in (transforms := get_args(Transform)):
            hint = did_you_mean(call[1], transforms, f"Use one of {listed(transforms)}.")
            reader.fail("partitioned_by", f'"{call[1]}" is not a partition transform.{hint}')
        elif (
            len(columns) != 1
            or len(arguments) != 1 + (transform in _SIZED)
            or not all(sizes)
            or len(sizes) != len(arguments) - 1
        ):
            example = f"{transform}({'8, ' if transform in _SIZED else ''}column)"
            reader.fail("partitioned_by", f'"{item}" is not a partition. Write it as {example}.')
        else:
            partitions.append(Partition(columns[0], cast(Transform, transform), *sizes))
    return tuple(dict.fromkeys(partitions))
