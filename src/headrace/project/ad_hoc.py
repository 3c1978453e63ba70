"""What a format with templates of its own gives to `query` and `show`."""

from typing import Protocol

from headrace.core.sql_text import SqlText
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node


class AdHocSql(Protocol):
    def query(self, text: SqlText) -> SqlCode:
        """A template from outside the project's files, rendered, or deferred if it needs a run."""

    def inlined_model(self, name: str) -> Node | None:
        """A model that the format copies into its readers' SQL, and so declares as no node."""
