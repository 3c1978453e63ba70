"""The graph's page as a static site, with descriptions and lineage but no rows and no code."""

import base64
import posixpath
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from headrace.client.inspecting import Overview
from headrace.core.errors import HeadraceError
from headrace.core.secrets.credentials import without_passwords
from headrace.core.secrets.masking import in_all_text

_STATIC = Path(__file__).with_name("static")
_FOLDER = "headrace-site"
_SCRIPT = '<script type="module" src="static/main.js"></script>'
_MARK = '<meta name="generator" content="headrace docs" />'
#: All that is published of a node. Its code, `meta` and addresses may hold rows or secrets.
_FIELDS = ("description", "tags", "target", "columns", "arguments", "return_kind", "facts")


def write_site(overview: Overview, folder: Path) -> Path:
    """Write `index.html` and one folder beside it, and give the page's path."""
    page = folder / "index.html"
    if page.is_file() and _MARK.encode() not in page.read_bytes():
        raise HeadraceError(f"{page} is not from `headrace docs`. Name another folder.")
    mask = cache(lambda text: without_passwords(overview.mask(text)))
    files = {
        path.relative_to(_STATIC).as_posix(): path.read_bytes()
        for path in _STATIC.rglob("*")
        if path.suffix in (".css", ".svg", ".txt")
    }
    for name, value in _data(overview).items():
        masked = in_all_text(mask, msgspec.json.decode(msgspec.json.encode(value)))
        # A browser reads JSON much faster than the same value as a script.
        text = msgspec.json.encode(msgspec.json.encode(masked).decode())
        files[f"{name}.js"] = b"headraceSite.%b = JSON.parse(%b);" % (name.encode(), text)
    try:
        for name, content in files.items():
            (path := folder / _FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        page.write_text(_page(), encoding="utf-8")
    except OSError as error:
        raise HeadraceError(f"Cannot write the site to {folder}: {error.strerror}.") from error
    return page


def _data(overview: Overview) -> dict[str, Any]:
    """The page loads each part when it first needs it."""
    checks = defaultdict(list)
    for check in overview.dag["checks"]:
        for key in check["checked_asset_ids"]:
            checks[key].append({k: check.get(k) for k in ("name", "attached_column_name")})
    return {
        "graph": overview.outline() | {"name": overview.dag["project_name"]},
        "nodes": {
            key: {field: node[field] for field in _FIELDS if field in node}
            | {"kind": node["kind"], "name": node["name"], "checks": checks[key]}
            for key, node in overview.nodes.items()
        },
        "lineage": overview.all_traces(),
    }


def _page() -> str:
    """Its scripts lie within it, as a browser loads no module from a `file://` address."""
    modules = {
        path.relative_to(_STATIC).as_posix(): _inlined(path)
        for path in sorted(_STATIC.rglob("*.js"))
    }
    modules["api.js"] = modules.pop("site/api.js")
    imports = msgspec.json.encode({"imports": modules}).decode()
    scripts = (
        f'{_MARK}<script type="importmap">{imports}</script>'
        '<script type="module">import "main.js";</script>'
    )
    template = (_STATIC / "index.html").read_text(encoding="utf-8")
    return template.replace(_SCRIPT, scripts).replace('"static/', f'"{_FOLDER}/')


def _inlined(path: Path) -> str:
    """A module as an address. It can have no relative imports, so they go by the import map."""
    folder = path.parent.relative_to(_STATIC).as_posix()
    code = re.sub(
        r'from "(\.\.?/[\w./]+\.js)"',
        lambda match: f'from "{posixpath.normpath(posixpath.join(folder, match[1]))}"',
        path.read_text(encoding="utf-8"),
    )
    return f"data:text/javascript;base64,{base64.b64encode(code.encode()).decode()}"
