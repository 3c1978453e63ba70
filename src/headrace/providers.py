"""Services that loaders, tasks, assets, checks and hooks share, such as an API's client."""

from headrace.sdk.providers import Provider

__all__ = ["Provider"]
