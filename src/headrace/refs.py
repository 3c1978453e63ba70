"""References to a project's SQL nodes."""

from headrace.sdk.references import SqlResourceRef, model, seed, source

__all__ = ["SqlResourceRef", "model", "seed", "source"]
