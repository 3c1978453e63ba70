"""The Python environment that users' code asks for."""

from msgspec import Struct


class Environment(Struct, frozen=True):
    """A Python version and pinned packages, as requirement strings."""

    python: str | None = None
    packages: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ", ".join([f"Python {self.python or ''}".strip(), *self.packages])
