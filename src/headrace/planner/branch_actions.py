"""Which tasks and assets run on a branch other than main. Their effects cannot be branched."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from headrace.core.names import TableName, fold
from headrace.lake.versioning.ref_names import MAIN
from headrace.pipeline.actions import Action
from headrace.pipeline.selectors import closure


def withheld(actions: Sequence[Action], branch: str, selectors: Sequence[str]) -> list[Action]:
    """The actions after the commit that are neither selected by name nor declared for this branch.

    `actions` are in running order. Naming one also runs those that it depends on.
    """
    if branch == MAIN:
        return []
    terms = {fold(term.strip("+")) for term in re.split(r"[\s,~]+", " ".join(selectors))}
    named = {a.key for a in actions if terms & {fold(a.name), fold(f"{a.kind}:{a.name}")}}
    asked = closure(named, {action.key: list(action.after) for action in actions})
    held: dict[TableName, Action] = {}
    for action in actions:
        if action.is_ingress or action.key in asked:
            continue
        is_declared = any(fnmatchcase(branch, pattern) for pattern in action.branches)
        if held.keys() & action.after or not (is_declared or action.kind == "check"):
            held[action.key] = action
    return list(held.values())


def why_withheld(action: Action) -> str:
    return f"not on {MAIN}: --select {action.name} runs it here"
