"""The settings that drivers show and set. None of them reaches DuckDB."""

import re
import shlex
from contextlib import suppress

from headrace.core.names import fold
from headrace.endpoint.errors import SqlError, State

SERVER_VERSION = "15.0"

#: PostgreSQL tells the client these without being asked.
_REPORTED = {
    "server_version": SERVER_VERSION,
    "server_encoding": "UTF8",
    "client_encoding": "UTF8",
    "DateStyle": "ISO, MDY",
    "IntervalStyle": "postgres",
    "TimeZone": "",
    "integer_datetimes": "on",
    "standard_conforming_strings": "on",
    "default_transaction_read_only": "on",
    "is_superuser": "off",
    "application_name": "",
}
_FIXED = {
    "server_version_num": "150000",
    "transaction_isolation": "repeatable read",
    "default_transaction_isolation": "repeatable read",
    "transaction_read_only": "on",
    "max_identifier_length": "255",
    "max_index_keys": "32",
    "bytea_output": "hex",
    "default_table_access_method": "heap",
    "lc_collate": "C",
    "lc_ctype": "C",
}
#: A client may set these. Those that have no meaning here do nothing.
_FREE = {
    **dict.fromkeys(("application_name", "search_path"), ""),
    **dict.fromkeys(
        ("statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"), "0"
    ),
    "extra_float_digits": "1",
    "client_min_messages": "notice",
    "jit": "off",
}
_SAME = {"utf-8": "utf8", "unicode": "utf8", "iso": "iso, mdy", "true": "on", "etc/utc": "utc"}
_SECONDS = {None: 0.001, "ms": 0.001, "s": 1, "min": 60, "h": 3600}
_DURATION = re.compile(r"(\d{1,12}) *(ms|s|min|h)?")


class Settings:
    def __init__(self, options: dict[str, str], timezone: str, namespace: str) -> None:
        """`options` are those of the login. The client is told of those that it cannot have."""
        own = {"TimeZone": timezone, "search_path": namespace}
        self.values = {fold(k): v for k, v in (_REPORTED | _FIXED | _FREE | own).items()}
        self._initial = dict(self.values)
        #: The values before the current transaction, and those that outlast it if it commits.
        self._before, self._lasting = dict(self.values), dict(self.values)
        words: list[str] = []
        with suppress(ValueError):
            words = shlex.split(options.get("options", ""))
        flags = (word.removeprefix("-c").removeprefix("--").partition("=") for word in words)
        for name, value in (options | {name: value for name, _, value in flags}).items():
            if name in _FREE:
                self.set(name, value)
        self._initial = dict(self.values)
        self.end_transaction(keeps=True)

    @property
    def search_path(self) -> list[str]:
        return [part.strip(" \"'") for part in self.values["search_path"].split(",")]

    @property
    def timeout(self) -> float:
        """In seconds. 0 if the client asks for none."""
        match = _DURATION.fullmatch(self.values["statement_timeout"])
        assert match
        return int(match[1]) * _SECONDS[match[2]]

    def reported(self) -> dict[str, str]:
        return {name: self.values[fold(name)] for name in _REPORTED}

    def get(self, name: str) -> str:
        if (value := self.values.get(fold(name))) is None:
            raise SqlError(State.NO_OBJECT, f'There is no setting "{name}". SHOW ALL lists them.')
        return value

    def set(self, name: str, value: str | None, is_local: bool = False) -> None:
        """None resets it. A local value lasts until the transaction ends."""
        name = fold(name)
        if name not in self.values:
            raise SqlError(State.FORBIDDEN, f'The setting "{name}" cannot be changed here.')
        value = self._initial[name] if value is None else value
        if name == "statement_timeout" and not _DURATION.fullmatch(value):
            raise SqlError(State.BAD_VALUE, "Give statement_timeout as 500, '30s' or '5min'.")
        if name in _FREE:
            self.values[name] = value
            if not is_local:
                self._lasting[name] = value
        elif _normalized(value) != _normalized(self.values[name]):
            raise SqlError(
                State.FORBIDDEN, f"{name} is {self.values[name]}, and cannot be changed."
            )

    def reset(self) -> None:
        self.values, self._lasting = dict(self._initial), dict(self._initial)

    def end_transaction(self, keeps: bool) -> None:
        self._before = dict(self._lasting if keeps else self._before)
        self.values, self._lasting = dict(self._before), dict(self._before)


def _normalized(value: str) -> str:
    return _SAME.get(fold(value), fold(value))
