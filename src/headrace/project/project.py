"""A project's declarations."""

from collections.abc import Callable, Sequence

from msgspec import Struct, field

from headrace.core.errors import Problem
from headrace.core.names import Scalar
from headrace.pipeline.checks import Check
from headrace.pipeline.code import Script
from headrace.pipeline.deferred import RunHooks
from headrace.pipeline.exposures import Exposure
from headrace.pipeline.nodes import Node
from headrace.pipeline.selection import Select
from headrace.project.ad_hoc import AdHocSql
from headrace.project.declarations.hooks import HookFiles
from headrace.project.declarations.macros import Macros
from headrace.project.declarations.named_values import NamedValues
from headrace.project.scopes import Scoped
from headrace.project.settings.config import Config


class Project(Struct, frozen=True):
    config: Config
    nodes: tuple[Node, ...]
    checks: tuple[Check, ...]
    #: The value of each parameter that has one, secrets included.
    parameters: dict[str, Scalar] = {}
    problems: tuple[Problem, ...] = ()
    #: Names that broken files probably declare. A reference to one is no second error.
    unreadable: frozenset[str] = frozenset()
    #: The folded names of models with `enabled false`.
    disabled: frozenset[str] = frozenset()
    macros: Macros = field(default_factory=lambda: Scoped("macro"))
    values: NamedValues = field(default_factory=NamedValues)
    actions: tuple[Script, ...] = ()
    hook_files: HookFiles = field(default_factory=HookFiles)
    #: The paths of the files that define providers.
    providers: tuple[str, ...] = ()
    #: A digest of each SQL model's options, by its path. Only these can be recompiled alone.
    headers: dict[str, str] = {}
    #: Files whose SQL the format has rendered, so that `@`, `$` and `__ref` mean nothing special.
    rendered: frozenset[str] = frozenset()
    #: Gives the like of `headers` for such files: what `ProjectFormat.render_again` needs.
    template_headers: Callable[[], dict[str, str]] = dict
    hooks: RunHooks = RunHooks()
    exposures: tuple[Exposure, ...] = ()
    #: The format's own templates, for `query` and `show`.
    ad_hoc: AdHocSql | None = None
    #: The format's own selectors, in place of Headrace's.
    select: Select | None = None
    #: Given a compile's errors, the project in which they stop only commands that select them.
    set_aside: Callable[["Project", Sequence[Problem]], "Project"] | None = None
    #: Writes the files that the format's users expect of a compile or a run.
    write_artifacts: Callable[[], None] | None = None

    def __repr__(self) -> str:
        return f"Project({self.config.name!r})"  # Never the secrets.
