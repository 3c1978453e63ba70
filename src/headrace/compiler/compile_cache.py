"""Reusing the last compile while the project is unchanged, without loading the compiler."""

from msgspec import Struct
from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.cache.project_cache import ProjectCache
from headrace.compiler.compiled import Compiled, Findings
from headrace.pipeline.request import RunRequest
from headrace.workspace.command_cache import CommandCache
from headrace.workspace.workspace import Workspace


class _Detail(Struct, frozen=True):
    """Megabytes, kept apart from the findings so that confirming an edit need not write them."""

    findings: str
    content: memoryview


def compile_cached(workspace: Workspace, request: RunRequest, sql_analysis: bool) -> Compiled:
    """Reuse the last result if no file changed, or only SQL models that still compile alike."""
    tracker, asked = ReadTracker(), replace(request, branch=None, cache=True)
    config = workspace.config(request, needs_project=True, tracker=tracker)
    cached = CommandCache("compile", Findings, config, tracker, asked, sql_analysis)
    details = ProjectCache(config.root)

    def detail(name: str) -> memoryview | None:
        found = details.load(name, _Detail)
        return found.content if found and found.findings == findings.id else None

    with workspace.lake(config) as lake:
        snapshot = workspace.start_of(config, lake, request.branch)
        commit = snapshot.id if snapshot else ""
        dag = None
        if recalled := request.cache and cached.recall(commit):
            findings, changed = recalled
            if (dag := detail("dag")) and not changed:
                return Compiled(findings, config, dag)
        from headrace.engine.databases import start_database

        start_database()  # While the compiler is imported.
        if dag and (signatures := detail("signatures")):
            from headrace.compiler.recompile import keep_signatures

            if keep_signatures(config, request.parameters, list(changed), signatures):
                cached.confirm(changed)
                return Compiled(findings, config, dag)
        from headrace.compiler.summary import summarize

        findings, dag, signatures = summarize(
            config, lake, snapshot, request, sql_analysis, tracker
        )
    if cached.keep(commit, findings):
        details.save("dag", _Detail(findings.id, dag))
        details.save("signatures", _Detail(findings.id, signatures))
    return Compiled(findings, config, dag)
