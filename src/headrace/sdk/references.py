"""References that SQL passes to Python macros."""

from dataclasses import dataclass

_CALLS = {"model": "__ref", "source": "__source", "seed": "__seed"}


@dataclass(frozen=True)
class SqlResourceRef:
    """A model, a source or a seed. Formatted into SQL, it reads that node."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f'{_CALLS[self.kind]}("{self.name}")'
