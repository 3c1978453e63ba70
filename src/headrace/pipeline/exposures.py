"""What a project says reads its tables from outside."""

from msgspec import Struct

from headrace.core.errors import Place
from headrace.core.names import TableName


class Exposure(Struct, frozen=True):
    """A dashboard, a notebook or an application. Nothing builds it: it is only shown."""

    name: str
    place: Place
    reads: tuple[TableName, ...]
    description: str | None = None
    #: By title, such as its owner.
    facts: dict[str, str] = {}
    url: str | None = None
