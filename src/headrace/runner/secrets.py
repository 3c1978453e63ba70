"""Keeping secrets out of what a run reports."""

import json
import re
from collections.abc import Callable
from urllib.parse import quote, quote_plus

from headrace.project.loading import Project


def masker(project: Project) -> Callable[[str], str]:
    """A function that hides each secret: as it is, as code often escapes it, and line by line."""
    declared = project.config.parameters
    secrets = [str(v) for name, v in project.parameters.items() if declared[name].type == "secret"]
    spellings = {
        spelling.strip()
        for secret in secrets
        for spelling in (
            *secret.splitlines(),
            *(repr(secret)[1:-1], repr(secret.encode())[2:-1], json.dumps(secret)[1:-1]),
            *(quote(secret), quote_plus(secret)),
        )
    } - {""}
    pattern = re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))))
    return (lambda text: pattern.sub("***", text)) if spellings else (lambda text: text)
