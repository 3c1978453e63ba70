"""Describing and running tasks, assets, checks and loaders."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict
from datetime import date, time
from decimal import Decimal
from itertools import groupby, islice
from pathlib import PurePath
from typing import Any
from uuid import UUID

from headrace.sdk import contexts
from headrace.sdk.actions import ActionDeclaration, Function, declaration_of
from headrace.sdk.contexts import Ending, OwnTableWritten
from headrace.sdk.references import SqlResourceRef
from headrace.workers.child.dlt_sources import extracted, is_dlt_source
from headrace.workers.child.failures import BadResult
from headrace.workers.child.protocol import Answer, Request
from headrace.workers.child.providers import Providers, configured, parameters_of, wanted

_CHUNK_ROWS = 100_000
_MUTABLE = (dict, list)
_CONTEXTS = {
    "task": contexts.TaskContext,
    "asset": contexts.AssetContext,
    "check": contexts.CheckContext,
    "loader": contexts.LoaderContext,
}


def describe(module: object, request: Request) -> list[dict[str, Any]]:
    """The nodes that some of a file's functions are, or make. With none named, its hooks."""
    names: list[Any] = request["arguments"]
    providers = Providers(request["context"]["providers"])
    if not names:
        from headrace.workers.child.hooks import describe_hooks

        return describe_hooks(module, providers)
    return [
        {
            "function": name,
            "line": inspect.unwrap(function).__code__.co_firstlineno
            if function is getattr(module, name)
            else None,
            "kind": declared.kind,
            "name": declared.name,
            "depends_on": [_dependency(declared, each) for each in declared.depends_on],
            "unfilled": _unfilled(function, providers),
            "options": _as_json(declared.options, f"The options of {declared.name}"),
        }
        for name in names
        for function, declared in _nodes(getattr(module, name))
    ]


def perform(defined: Function, request: Request, exchange: Callable[[list[Any]], Answer]) -> Any:
    from headrace.workers.child.arrow import values
    from headrace.workers.child.asking import asker

    about, ask = request["context"], asker(exchange, request["output"])
    if about["kind"] not in _CONTEXTS:
        from headrace.workers.child import hooks

        run = hooks.run_hook if about["kind"] == "hook" else hooks.materialize
        return asdict(run(defined, about, ask))
    if about["dlt"]:
        return asdict(extracted(defined(about["dlt"]), about, request["output"]))
    found = [pair for pair in _nodes(defined) if pair[1].name == about["name"]]
    if not found:
        raise BadResult(
            "Its factory made other nodes this time. Make it give the same on every call."
        )
    function, declared = found[0]

    def attempt() -> Ending:
        if declared.retry:
            ask("discard")
        ctx = _CONTEXTS[declared.kind](about, ask)
        with Providers(about["providers"], ctx) as ctx.providers:
            names = wanted(list(parameters_of(function))[1:], ctx.providers)
            return ending(function(ctx, **{name: ctx.providers[name] for name in names}))

    def ending(result: Any) -> Ending:
        if declared.kind == "loader" and (result is None or isinstance(result, OwnTableWritten)):
            ask("gives_no_rows")
            return result or Ending()
        if isinstance(result, Ending):
            return result
        if declared.kind == "loader" and is_dlt_source(result):
            return extracted(result, about, request["output"])
        if declared.kind == "loader":
            return _loaded(result, request["output"], about["texts"])
        if inspect.iscoroutine(result) or inspect.isgenerator(result):
            result.close()
            raise BadResult(
                "It is async or yields, so its body never ran. Make it a plain function."
            )
        if declared.kind == "check":
            return Ending("success" if values.verdict(result) else "failed")
        return Ending(payload=result)

    return _as_json(
        asdict(declared.retry.call(attempt) if declared.retry else attempt()), "Its result"
    )


def _nodes(defined: Function) -> list[tuple[Function, ActionDeclaration]]:
    declared = declaration_of(defined)
    made = defined() if declared and declared.kind == "factory" else defined
    found = []
    for function in made if isinstance(made, list | tuple | set) else [made]:
        if not (each := declaration_of(function)) or each.kind not in _CONTEXTS:
            raise BadResult(
                f"{defined.__name__} gives {function!r}, which is no task, asset, loader or check."
            )
        found.append((function, each))
    return sorted(found, key=lambda pair: pair[1].name)


def _unfilled(function: Function, providers: Providers) -> list[str]:
    """The required parameters after `ctx` that no provider is named for."""
    others = dict(list(parameters_of(function).items())[1:])
    for name in wanted(others, providers):
        configured(providers, name)
        del others[name]
    return [name for name, is_required in others.items() if is_required]


def _dependency(of: ActionDeclaration, dependency: Any) -> tuple[str, str]:
    if isinstance(dependency, SqlResourceRef):
        return dependency.kind, dependency.name
    if (declared := declaration_of(dependency)) and declared.kind != "factory":
        return declared.kind, declared.name
    name = getattr(dependency, "__name__", dependency)
    raise BadResult(
        f"{of.name} depends on {name!r}, which is not a task, an asset or a loader. For a table, "
        f'write model("{name}") or source("{name}"), from headrace.refs.'
    )


def _loaded(result: Any, stem: str, texts: dict[str, str]) -> Ending:
    """A generator may skip by returning or yielding that. Its rows so far are then not written."""
    endings: list[Ending] = []

    def rows() -> Iterator[Any]:
        while not endings:
            try:
                item = next(result)
            except StopIteration as stop:
                if not isinstance(item := stop.value, Ending):
                    if item is not None:
                        raise BadResult(
                            "It both yields and returns rows. Yield them all."
                        ) from None
                    return
            if isinstance(item, Ending):
                endings.append(item)
            else:
                yield item

    paths = list(_written(rows() if inspect.isgenerator(result) else result, stem, texts))
    return endings[0] if endings else Ending(payload=paths)


def _written(result: Any, stem: str, texts: dict[str, str]) -> Iterator[str]:
    """A loader's rows as Arrow files, each written as soon as its rows have come."""
    from headrace.workers.child.arrow import values

    is_stream = isinstance(result, Iterator | list | tuple) and not hasattr(result, "schema")
    for number, part in enumerate(_parts(result, texts) if is_stream else [result]):
        values.write(part, f"{stem}-{number}.arrow", [])
        yield f"{stem}-{number}.arrow"


def _parts(items: Any, texts: dict[str, str]) -> Iterator[Any]:
    """Dicts in lists, and batches of one schema as one stream."""
    import pyarrow as pa

    def kind(item: Any) -> Any:
        return item.schema if isinstance(item, pa.RecordBatch) else isinstance(item, dict | Mapping)

    for shared, run in groupby(items, kind):
        if isinstance(shared, pa.Schema):
            yield pa.RecordBatchReader.from_batches(shared, run)
        elif shared:
            while rows := [_copied(row, texts) for row in islice(run, _CHUNK_ROWS)]:
                yield rows
        else:
            yield from (item for item in run if not isinstance(item, list) or item)


def _copied(row: Mapping[str, Any], texts: dict[str, str]) -> dict[str, Any]:
    """A loader may yield one dict again and again. `texts` are its JSON and VARCHAR columns."""
    copy = {k: deepcopy(v) if isinstance(v, _MUTABLE) else v for k, v in row.items()}
    for name, kind in texts.items():
        if (value := copy.get(name)) is None or isinstance(value, str):
            continue
        if kind == "JSON" or isinstance(value, int | float | dict | list):
            copy[name] = json.dumps(value, default=str, ensure_ascii=False)
    return copy


def _as_json(value: Any, what: str) -> Any:
    def spelled(odd: Any) -> Any:
        if isinstance(odd, date | time):
            return odd.isoformat()
        if isinstance(odd, Decimal | PurePath | UUID):
            return str(odd)
        if isinstance(odd, set | frozenset):
            return sorted(odd)
        if type(odd).__module__ == "numpy":
            return odd.tolist()
        raise TypeError(f"it holds a {type(odd).__name__}")

    try:
        return json.loads(json.dumps(value, default=spelled, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise BadResult(f"{what} cannot be kept as JSON: {error}.") from None
