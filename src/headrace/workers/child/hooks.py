"""Describing and running Python hooks, and materializations that write their own table."""

import inspect
from collections.abc import Mapping
from typing import Any

from headrace.sdk.actions import Function, declaration_of
from headrace.sdk.connection import Ask
from headrace.sdk.contexts import Ending
from headrace.sdk.hooks import HookContext
from headrace.sdk.materializations import (
    AuditOutcome,
    MaterializationContext,
    MaterializationResult,
)
from headrace.sdk.references import SqlResourceRef
from headrace.workers.child.failures import BadResult
from headrace.workers.child.providers import Providers, configured, parameters_of, wanted

_CONTEXT_NAMES = ("ctx", "context", "_ctx", "hook_context")


def describe_hooks(module: object, providers: Providers) -> list[dict[str, Any]]:
    """The hooks that a file defines, with the parameters that a model can give values for."""
    found = []
    for name, function in inspect.getmembers(module, inspect.isfunction):
        declared = declaration_of(function)
        if not declared or declared.kind != "hook" or inspect.getmodule(function) is not module:
            continue
        if not all(isinstance(each, SqlResourceRef) for each in declared.depends_on):
            raise BadResult(f"The reads of {name} must be model(), source() or seed() references.")
        own = {n: r for n, r in parameters_of(function).items() if n not in _CONTEXT_NAMES}
        for provider in wanted(own, providers):
            configured(providers, provider)
            del own[provider]
        kinds = {each.kind for each in inspect.signature(function).parameters.values()}
        found.append(
            {
                "function": name,
                "line": inspect.unwrap(function).__code__.co_firstlineno,
                "name": declared.name,
                "reads": [(each.kind, each.name) for each in declared.depends_on],
                "parameters": own,
                "takes_any": inspect.Parameter.VAR_KEYWORD in kinds,
            }
        )
    return found


def run_hook(function: Function, about: Mapping[str, Any], ask: Ask) -> Ending:
    ctx, names = HookContext(about, ask), parameters_of(function)
    with Providers(about["providers"], ctx) as ctx.providers:
        given = {name: ctx for name in names if name in _CONTEXT_NAMES}
        others = wanted([name for name in names if name not in given], ctx.providers)
        result = function(**about["arguments"] | given | {n: ctx.providers[n] for n in others})
    if result is not None and not isinstance(result, Ending):
        raise BadResult(
            f"It returned a {type(result).__name__}. A hook is a plain function, and returns None "
            "or ctx.skip(...)."
        )
    return result or Ending()


def materialize(function: Function, about: Mapping[str, Any], ask: Ask) -> Ending:
    ctx = MaterializationContext(about, ask)
    with Providers(about["providers"], ctx) as ctx.providers:
        others = wanted(list(parameters_of(function))[1:], ctx.providers)
        result = function(ctx, **{name: ctx.providers[name] for name in others})
    if not isinstance(result, MaterializationResult):
        raise BadResult("It must return MaterializationResult(relation=ctx.destination).")
    if result.failed:
        audits = (a.message for a in result.audit_results or () if a.outcome is AuditOutcome.ERROR)
        cause = result.error or "Its materialization says so."
        raise BadResult("\n".join([cause, *filter(None, audits)]))
    for relation in result.cleanup_relations:
        ctx.execute_sql(f"DROP TABLE IF EXISTS {relation}")
    return Ending()
