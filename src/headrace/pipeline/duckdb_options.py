"""The DuckDB extensions and settings that a project lists."""

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Place
from headrace.core.names import Scalar
from headrace.core.secrets.digests import keyed_digest
from headrace.core.secrets.masking import in_all_text, is_secret_name
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.placeholders import PLACEHOLDER, with_values

#: These change how quickly a query runs, or whether it can. Any other may change its rows.
_RESOURCE_SETTINGS = {
    *("threads", "worker_threads", "memory_limit", "max_memory", "operator_memory_limit"),
    *("temp_directory", "max_temp_directory_size", "enable_object_cache", "enable_progress_bar"),
    *("home_directory", "extension_directories", "custom_extension_repository"),
    *("http_timeout", "http_retries", "http_retry_wait_ms", "http_proxy", "http_proxy_username"),
}
_ALIASES = {"memory_limit": "max_memory", "threads": "worker_threads"}


class DuckDbOptions(Struct, frozen=True, omit_defaults=True):
    #: Each is NAME, or REPOSITORY/NAME.
    extensions: tuple[str, ...] = ()
    #: By name in lower case. Text has placeholders for environment variables.
    settings: dict[str, Scalar] = {}
    place: Place | None = None

    def __bool__(self) -> bool:
        return bool(self.extensions or self.settings)

    def get(self, name: str) -> Scalar | None:
        """A setting of memory or threads, under either of its names. None if it is not set."""
        return self.settings.get(name) or self.settings.get(_ALIASES[name])

    @property
    def for_rows(self) -> "DuckDbOptions":
        """Only what can change a query's rows, which leaves out credentials."""
        settings = {
            name: value
            for name, value in sorted(self.settings.items())
            if name not in _RESOURCE_SETTINGS and not is_secret_name(name)
        }
        return DuckDbOptions(tuple(sorted(self.extensions)), settings)

    @property
    def with_values(self) -> "DuckDbOptions":
        """With this process's values of the environment variables."""
        return replace(self, settings=in_all_text(with_values, self.settings))

    @property
    def digest(self) -> str:
        """Keyed if it has values from the environment, so that it gives none away."""
        is_private = any(PLACEHOLDER.search(str(value)) for value in self.settings.values())
        return (keyed_digest if is_private else digest)(self.extensions, self.with_values.settings)
