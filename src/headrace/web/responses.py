"""Building JSON responses, and reading query parameters."""

import re

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from headrace.core.errors import HeadraceError
from headrace.core.results import Preview

ICEBERG = "/iceberg"
QUERY_PATH = "/api/query"
SAMPLE_ROWS = 50
QUERY_SECONDS = 20

#: The names that the Iceberg REST specification gives to errors.
_TYPES = {
    400: "BadRequestException",
    401: "NotAuthorizedException",
    403: "ForbiddenException",
    404: "NotFoundException",
    405: "UnsupportedOperationException",
    500: "InternalServerError",
}


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def rows_response(sample: Preview, total: int | None = None) -> Response:
    return json_response(msgspec.structs.asdict(sample.shown()) | {"total": total})


def error_response(status: int, message: str, kind: str | None = None) -> Response:
    """An error in the shape that Iceberg's clients expect. The page reads the same."""
    error = {"message": message, "type": kind or _TYPES[status], "code": status}
    return json_response({"error": error}, status)


def required(request: Request, name: str) -> str:
    if not (value := request.query_params.get(name)):
        raise HeadraceError(f'The request lacks "{name}".')
    return value


def number(request: Request, name: str, default: int, least: int = 0) -> int:
    text = request.query_params.get(name) or str(default)
    if not re.fullmatch("[0-9]{1,10}", text) or int(text) < least:
        raise HeadraceError(f'"{name}" must be a whole number, at least {least}.')
    return int(text)
