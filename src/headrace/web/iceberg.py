"""The reading half of the Iceberg REST catalog API. A warehouse is a ref."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from typing import TypeVar
from urllib.parse import quote, unquote, unquote_plus

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headrace.client import Client
from headrace.core.errors import HeadraceError, NotFoundError, ProjectError
from headrace.web.responses import error_response, json_response, number

T = TypeVar("T")

_NAMESPACES = "/v1/{prefix}/namespaces"
_NAMESPACE = _NAMESPACES + "/{namespace}"
_TABLES = _NAMESPACE + "/tables"
_TABLE = _TABLES + "/{table}"
_ENDPOINTS = [
    *(f"GET {path}" for path in (_NAMESPACES, _NAMESPACE, _TABLES, _TABLE)),
    *(f"HEAD {path}" for path in (_NAMESPACE, _TABLE)),
]
_PAGE_SIZE = 1000


class _Missing(NotFoundError):
    def __init__(self, what: str, message: str) -> None:
        super().__init__(message)
        self.type = f"NoSuch{what}Exception"


class IcebergCatalog:
    def __init__(self, client: Client) -> None:
        self._client = client
        handlers = {
            "/v1/config": self._config,
            _NAMESPACES: self._namespaces,
            _NAMESPACE: self._namespace,
            _TABLES: self._tables,
            _TABLE: self._table,
        }
        self.routes = [Route(path, partial(_handle, each)) for path, each in handlers.items()]

    def _config(self, request: Request) -> Response:
        ref = request.query_params.get("warehouse") or self._client.current_branch
        self._namespaces_of(ref)
        return json_response(
            {
                "defaults": self._storage(),
                "overrides": {"prefix": _prefix(ref)},
                "endpoints": _ENDPOINTS,
            }
        )

    def _namespaces(self, request: Request) -> Response:
        names = self._namespaces_of(_ref(request))
        if parent := request.query_params.get("parent"):
            with _not_found_as("Namespace"):
                self._client.get_namespace(parent, _ref(request))
            names = []  # Namespaces do not nest.
        page, token = _page(request, names)
        return json_response({"namespaces": [[name] for name in page], "next-page-token": token})

    def _namespace(self, request: Request) -> Response:
        name = self._namespace_in(request)
        if request.method == "HEAD":
            return Response(status_code=204)
        return json_response({"namespace": [name], "properties": {}})

    def _tables(self, request: Request) -> Response:
        space = self._namespace_in(request)
        tables = self._client.get_tables(_ref(request), filter_by_namespace=space)
        page, token = _page(request, [table.name for table in tables if table.sql is None])
        identifiers = [{"namespace": [space], "name": name} for name in page]
        return json_response({"identifiers": identifiers, "next-page-token": token})

    def _table(self, request: Request) -> Response:
        if request.query_params.get("snapshots", "all") not in ("all", "refs"):
            raise HeadraceError('"snapshots" must be all or refs.')
        spellings = product(*(_decodings(request, part) for part in ("namespace", "table")))
        find = partial(self._client.get_table, ref=_ref(request))
        table = _first("Table", find, [".".join(parts) for parts in spellings])
        if table.sql is not None:
            raise _Missing("Table", f"{table.fqn} is a {table.kind}. Build a table from it.")
        if request.method == "HEAD":
            return Response(status_code=204)
        location, content = self._client.get_iceberg_metadata(table, _ref(request))
        metadata = msgspec.Raw(content)
        return json_response(
            {"metadata-location": location, "metadata": metadata, "config": self._storage()}
        )

    def _storage(self) -> dict[str, str]:
        """How clients reach a lake's own S3 endpoint. They bring their own credentials."""
        endpoint = self._client.get_lake_endpoint()
        return {"s3.endpoint": endpoint, "s3.path-style-access": "true"} if endpoint else {}

    def _namespace_in(self, request: Request) -> str:
        find = partial(self._client.get_namespace, ref=_ref(request))
        return _first("Namespace", find, _decodings(request, "namespace")).name

    def _namespaces_of(self, ref: str) -> list[str]:
        with _not_found_as("Warehouse"):
            return [namespace.name for namespace in self._client.get_namespaces(ref)]


def _handle(handler: Callable[[Request], Response], request: Request) -> Response:
    try:
        return handler(request)
    except _Missing as error:
        return error_response(404, str(error), error.type)


def _decodings(request: Request, part: str) -> list[str]:
    """What a name in the path may mean. Java writes a space as `+`, and a plus sign as `%2B`."""
    name = request.path_params[part]
    segments = request.scope["raw_path"].decode("latin-1").split("/")
    spaced = [unquote_plus(each) for each in segments if unquote(each) == name]
    return list(dict.fromkeys([*spaced[-1:], name]))


def _first(what: str, find: Callable[[str], T], names: Sequence[str]) -> T:
    """Look up each of the names in turn, and return the first that is found."""
    for name in names[:-1]:
        with suppress(_Missing), _not_found_as(what):
            return find(name)
    with _not_found_as(what):
        return find(names[-1])


@contextmanager
def _not_found_as(what: str) -> Iterator[None]:
    """Report a missing or invalid name as Iceberg's NoSuch error, but not a project's error."""
    try:
        yield
    except (NotFoundError, ProjectError) as error:
        if any(problem.place for problem in error.problems):
            raise
        raise _Missing(what, str(error)) from error


def _prefix(ref: str) -> str:
    """A ref as one path segment. It escapes with `~`, as clients and proxies rewrite `%2F`."""
    return quote(ref, safe="").replace("~", "%7E").replace("%", "~")


def _ref(request: Request) -> str:
    return unquote(request.path_params["prefix"].replace("~", "%"))


def _page(request: Request, names: list[str]) -> tuple[list[str], str | None]:
    """One page of names, and the token for the next.

    The token is the page's last name, so a commit between two pages repeats and skips nothing.
    """
    size, names = number(request, "pageSize", _PAGE_SIZE, least=1), sorted(names)
    if (token := request.query_params.get("pageToken")) is None:
        return names, None
    rest = [name for name in names if name > token]
    return rest[:size], rest[size - 1] if len(rest) > size else None
