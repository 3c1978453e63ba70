"""References to a project's SQL nodes, for macros, tasks and assets."""

from dataclasses import dataclass

_CALLS = {"model": "__ref", "source": "__source", "seed": "__seed"}


@dataclass(frozen=True)
class SqlResourceRef:
    """A model, a source or a seed. Formatted into a macro's SQL, it reads that node."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f'{_CALLS[self.kind]}("{self.name}")'


def model(name: str) -> SqlResourceRef:
    return SqlResourceRef("model", name)


def source(name: str) -> SqlResourceRef:
    return SqlResourceRef("source", name)


def seed(name: str) -> SqlResourceRef:
    return SqlResourceRef("seed", name)
