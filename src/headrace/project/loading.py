"""Having a project's format read its declarations."""

from collections.abc import Mapping

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.project.formats import formats_by_file
from headrace.project.project import Project
from headrace.project.settings.config import Config
from headrace.project.settings.parameters import parameter_values


def load_project(
    config: Config, parameters: Mapping[str, object], tracker: ReadTracker | None = None
) -> Project:
    """The declarations, with the parameters' values. Mistakes are in its `problems`."""
    assert config.file
    project = formats_by_file()[config.file].read_project(config, tracker or ReadTracker())
    problems = list(project.problems)
    values = parameter_values(config.parameters, parameters, problems)
    return replace(project, parameters=values, problems=tuple(problems))
