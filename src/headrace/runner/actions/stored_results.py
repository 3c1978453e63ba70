"""Stored results of tasks and assets hold references to secrets, never the secrets."""

import os
import re
from typing import Any

from msgspec.structs import replace

from headrace.core.secrets.digests import keyed_digest
from headrace.core.secrets.masking import STARS, in_all_text
from headrace.pipeline.actions import ActionOutcome
from headrace.pipeline.secret_variables import may_be_secret, named_variables
from headrace.project.project import Project
from headrace.project.settings.secrets import secrets_of

_REFERENCE = re.compile(r"⟦(?:SECRET:(?P<secret>[^⟧]+)|ENV:(?P<name>[^ ⟧]+) (?P<digest>[\w-]+))⟧")


class Payloads:
    def __init__(self, project: Project) -> None:
        self._project, self._secrets = project, secrets_of(project)

    def concealed(self, outcome: ActionOutcome) -> ActionOutcome:
        """With references for secrets. In metadata, also for variables that the code names."""
        used = self._project.config.variables.from_environment
        named = named_variables(self._project.actions)
        return replace(
            outcome,
            message=None,
            payload=self._with_references(outcome.payload, used),
            metadata=self._with_references(outcome.metadata, used | named),
        )

    def resolved(self, stored: Any) -> Any:
        """Fill the references in: a secret with today's value, a variable only if unchanged."""

        def value(match: re.Match[str]) -> str:
            if match["secret"]:
                return self._secrets.get(match["secret"], STARS)
            now = os.environ.get(match["name"], "")
            return now if keyed_digest(now) == match["digest"] else f"@@ENV:{match['name']}"

        return in_all_text(lambda text: _REFERENCE.sub(value, text), stored)

    def _with_references(self, result: Any, variables: dict[str, str]) -> Any:
        references = {
            value: f"⟦ENV:{name} {keyed_digest(value)}⟧"
            for name, value in variables.items()
            if may_be_secret(value)
        } | {value: f"⟦SECRET:{name}⟧" for name, value in self._secrets.items() if value}
        if not references:
            return result
        values = re.compile("|".join(map(re.escape, sorted(references, key=len, reverse=True))))
        return in_all_text(lambda text: values.sub(lambda m: references[m[0]], text), result)
