"""The state that is shared while a project's files are read into declarations."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import Place, Problem, ProjectError
from headrace.core.sql_text import SqlText, masked
from headrace.pipeline.code import Script
from headrace.project.declarations.audit_factories import AuditFactories
from headrace.project.declarations.measurements import AuditTemplate
from headrace.project.declarations.model_schemas import ModelSchemas
from headrace.project.declarations.named_values import NamedValues
from headrace.project.python.modules import Modules
from headrace.project.scopes import Scoped
from headrace.project.settings.config import Config
from headrace.project.syntax.documents import read_document, read_text
from headrace.project.syntax.headers import split_blocks, split_header
from headrace.project.syntax.options import Options, Reader

if TYPE_CHECKING:
    from headrace.project.python.reach import Reaches


class ReadContext:
    def __init__(self, config: Config, tracker: ReadTracker) -> None:
        self.config = config
        self.problems: list[Problem] = []
        self.modules = Modules(config.root, tracker)
        #: The files that may define a schema class.
        self.python_files: list[str] = []
        #: The folded names of models with `enabled false`.
        self.disabled: set[str] = set()
        #: The functions that are loaders, tasks, assets or checks, or factories of them.
        self.actions: list[Script] = []
        #: A digest of each SQL model's options, by its path.
        self.headers: dict[str, str] = {}
        self.generic_audits: Scoped[AuditTemplate] = Scoped("audit")
        self.audit_factories = AuditFactories(config, tracker)
        self.values = NamedValues(config.collection_rendering)
        self.model_schemas = ModelSchemas()
        self.reaches = cache(self._reaches)

    def _reaches(self, path: str) -> "Reaches":
        from headrace.project.python.reach import Reaches

        return Reaches(self.modules, path)

    def reader(self, options: Options, what: str, problems: list[Problem] | None = None) -> Reader:
        problems = self.problems if problems is None else problems
        return Reader(self.config.variables.filled(options, problems), problems, what)

    def document(self, path: str, what: str) -> Reader:
        return self.reader(read_document(self.config.root, path), what)

    def headed(self, path: str, keyword: str) -> tuple[Reader, SqlText]:
        """A SQL file's header, such as `AUDIT (...);`, and what follows it."""
        options, sql = split_header(read_text(self.config.root, path), path, keyword)
        return self.reader(options, f"{keyword} (...)"), sql

    def blocks(self, path: str, keyword: str) -> Iterator[Reader]:
        """The blocks of a file that holds nothing else. Their text is taken as it is written."""
        for options, sql in split_blocks(read_text(self.config.root, path), path, keyword):
            if rest := masked(sql.text).lstrip():
                message = f"This file may hold only {keyword} (...); blocks, each on a new line."
                raise ProjectError(message, place=sql.place(len(sql.text) - len(rest)))
            if options:
                yield Reader(options, self.problems, f"{keyword} (...)")

    def script(self, function: str, place: Place) -> Script:
        """A function that is no model, in the project's default environment."""
        return Script(
            function, place, *self.reaches(place.path).of(function), self.config.environment
        )
