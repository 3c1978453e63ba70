"""The state that is shared while a project's files are read into declarations."""

from functools import cache

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import Place, Problem
from headrace.core.sql_text import SqlText
from headrace.pipeline.code import Script
from headrace.project.python.modules import Modules
from headrace.project.python.reach import Reaches
from headrace.project.scopes import Scoped
from headrace.project.settings.config import Config
from headrace.project.syntax.documents import read_document, read_text
from headrace.project.syntax.headers import split_header
from headrace.project.syntax.options import Options, Reader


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
        self.generic_audits: Scoped[SqlText] = Scoped("audit")
        self.reaches = cache(lambda path: Reaches(self.modules, path))

    def reader(self, options: Options, what: str, problems: list[Problem] | None = None) -> Reader:
        problems = self.problems if problems is None else problems
        return Reader(self.config.variables.filled(options, problems), problems, what)

    def document(self, path: str, what: str) -> Reader:
        return self.reader(read_document(self.config.root, path), what)

    def headed(self, path: str, keyword: str) -> tuple[Reader, SqlText]:
        """A SQL file's header, such as `AUDIT (...);`, and what follows it."""
        options, sql = split_header(read_text(self.config.root, path), path, keyword)
        return self.reader(options, f"{keyword} (...)"), sql

    def script(self, function: str, place: Place) -> Script:
        """A function that is no model, in the project's default environment."""
        return Script(
            function, place, *self.reaches(place.path).of(function), self.config.environment
        )
