"""The base class of a project's providers. Only a project that has one loads pydantic."""

import re
from typing import Any, ClassVar

from pydantic_settings import BaseSettings, SettingsConfigDict


class Provider(BaseSettings):
    """A service that is passed to the functions which have a parameter of its name.

    Each field is read from the environment variable of its name.
    """

    model_config = SettingsConfigDict(arbitrary_types_allowed=True)
    #: By default, the class's name in snake case.
    provider_name: ClassVar[str | None] = None

    @classmethod
    def name(cls) -> str:
        return cls.provider_name or re.sub(r"\B[A-Z]", r"_\g<0>", cls.__name__).lower()

    def setup(self, ctx: Any) -> None:
        """Called when a function first uses the provider."""

    def teardown(self) -> None:
        """Called when that function has ended, even if it failed."""

    def __setattr__(self, name: str, value: Any) -> None:
        """`setup` may keep a session or a client in an attribute that is no field."""
        if name in type(self).model_fields or name.startswith("_"):
            super().__setattr__(name, value)
        else:
            object.__setattr__(self, name, value)
