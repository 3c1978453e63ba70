"""One reader for each file format.

To add a format, add `NAME.py` or `NAME/reader.py` here, and set `READER` in it to a subclass of
`headrace.ingest.reader.FormatReader`. Every import loads all of these modules, so one that needs a
heavy or optional library imports that inside its methods.
"""

import pkgutil
from functools import cache
from importlib import import_module

from headrace.ingest.reader import FormatReader


@cache
def reader_classes() -> tuple[type[FormatReader], ...]:
    """Those of all formats, in the order in which they read."""
    found = (
        import_module(f"{module.name}.reader" if module.ispkg else module.name).READER
        for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    )
    return tuple(sorted(found, key=lambda reader: reader.order))
