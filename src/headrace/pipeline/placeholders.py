"""What stands in options and SQL for values that are put in late, as they are never stored."""

import os
import re

from headrace.core.errors import ProjectError
from headrace.core.secrets import masking

#: Stands in a hook's SQL, or a materialization's config, for the id of the run.
RUN_ID = "⟦run.id⟧"
#: These brackets mean nothing in SQL or Python, so no project has a reason to write them.
PLACEHOLDER = re.compile(r"⟦ENV:([^⟦⟧]+)⟧")


def placeholder(name: str) -> str:
    return f"⟦ENV:{name}⟧"


def value_of(name: str) -> str:
    if (value := os.environ.get(name)) is None:
        raise ProjectError(f"The environment variable {name} is not set.")
    masking.note_use(name)
    return value


def with_values(text: str) -> str:
    """Replace placeholders with the variables' values."""
    return PLACEHOLDER.sub(lambda match: value_of(match[1]), text)


def as_name(text: str) -> str:
    """As `with_values`, for a table's name. The lake stores that, so messages need not mask it."""
    for name in PLACEHOLDER.findall(text):
        masking.note_name(value_of(name))
    return with_values(text)


def with_names(text: str) -> str:
    """Replace placeholders with `${ENV:NAME}`, as the user wrote them."""
    return PLACEHOLDER.sub(r"${ENV:\1}", text)
