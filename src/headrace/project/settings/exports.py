"""The `[exports.NAME]` sections of the project file."""

from headrace.core.errors import HeadraceError, Problem, ProjectError
from headrace.pipeline.exports import DeclaredExport, Destination, FolderFormat
from headrace.project.settings.config import Config
from headrace.project.settings.variables import Variables
from headrace.project.syntax.options import Reader


def read_exports(top: Reader) -> tuple[DeclaredExport, ...]:
    exports = []
    for name, section in top.sections("exports", "Export"):
        to, format = section.take("to", str, required=True), section.take("format", FolderFormat)
        select, exclude = _selectors(section, "select"), _selectors(section, "exclude")
        if not section.raw("select"):
            section.fail("select", f'Export "{name}" needs "select", such as ["tag:dashboard"].')
        section.finish()
        if to is not None:
            exports.append(DeclaredExport(name, to, select, exclude, format, section.place("to")))
    return tuple(exports)


def destination_of(export: DeclaredExport, config: Config) -> Destination:
    """Its `to`, with variables filled in. A path counts from the project's folder."""
    problems: list[Problem] = []
    text = Variables(config.variables.values).fill(export.to, export.place, problems)
    if problems:
        raise ProjectError(*problems)
    try:
        return Destination.parse(text, config.root, export.format)
    except HeadraceError as error:
        raise ProjectError(*error.at(export.place)) from None


def _selectors(section: Reader, key: str) -> tuple[str, ...]:
    if isinstance(value := section.raw(key), str):
        return (str(value),)
    return tuple(map(str, section.take(key, list[str]) or ()))
