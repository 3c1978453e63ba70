"""The Iceberg REST catalog: PyIceberg as its client, and the shapes that the specification gives."""

import pyarrow as pa
import pytest
from pyiceberg import exceptions
from pyiceberg.catalog.rest import RestCatalog

from tests.support.projects import Project
from tests.support.served import TOKEN, fetch, served

BRANCH = "ana/größe-2"
ODD = 'a "b" + c%2F?#'


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Project(tmp_path_factory.mktemp("rest") / "shop")
    shop.write(
        {
            "headrace.toml": 'name = "shop"\n',
            "models/recent.sql": "-- headrace: materialized=view\nFROM orders",
        }
    )
    for table in ("orders", "raw.a", "raw.b", "raw.c", f"raw.{ODD}"):
        shop.load(table, "id,total\n1,10\n")
    shop.build()
    shop.client.create_tag("v1")
    shop.load("orders", "id,total\n2,20\n", mode="append", branch=BRANCH)
    return shop


@pytest.fixture(scope="module")
def url(shop):
    with served(shop.client) as url:
        yield f"{url}/iceberg"


def ids(catalog, table="public.orders"):
    return sorted(catalog.load_table(table).scan().to_arrow()["id"].to_pylist())


def test_the_warehouse_is_any_ref(shop, url):
    tip = shop.client.get_branch(BRANCH).hash
    expected = {
        "main": [1],
        BRANCH: [1, 2],
        "v1": [1],
        f"{BRANCH}~1": [1],
        f"@{tip}": [1, 2],
        f"{BRANCH}@{tip[:12]}": [1, 2],
    }
    assert {ref: ids(RestCatalog("c", uri=url, warehouse=ref)) for ref in expected} == expected
    assert ids(RestCatalog("c", uri=url)) == [1]


def test_a_catalog_follows_its_branch(shop, url):
    shop.client.create_branch("moving")
    catalog = RestCatalog("c", uri=url, warehouse="moving")
    before = catalog.load_table("public.orders")
    shop.load("orders", "id,total\n3,30\n", mode="append", branch="moving")
    assert ids(catalog) == [1, 3]
    assert before.scan().to_arrow().num_rows == 1
    assert before.refresh().scan().to_arrow().num_rows == 2


def test_listing_and_finding(url):
    catalog = RestCatalog("c", uri=url)
    assert catalog.list_namespaces() == [("public",), ("raw",)]
    assert catalog.list_namespaces("raw") == []
    assert catalog.load_namespace_properties("raw") == {}
    assert catalog.list_tables("public") == [("public", "orders")]
    assert ids(catalog, ("raw", ODD)) == [1]
    assert catalog.namespace_exists("raw") and not catalog.namespace_exists("nowhere")
    assert catalog.table_exists("raw.a") and not catalog.table_exists("public.recent")
    with pytest.raises(exceptions.NoSuchTableError, match="orders"):
        catalog.load_table("public.order")


def test_every_endpoint_that_config_names_answers(shop, url):
    config = fetch(f"{url}/v1/config", warehouse=f"{BRANCH}~1").body
    assert config["defaults"] == {} and len(config["endpoints"]) == 6
    for method, path in map(str.split, config["endpoints"]):
        path = path.format(**config["overrides"], namespace="public", table="orders")
        assert fetch(url + path, method).status == {"GET": 200, "HEAD": 204}[method]
    loaded = fetch(f"{url}/v1/main/namespaces/public/tables/orders", snapshots="refs").body
    assert loaded["metadata-location"] == shop.client.get_table("orders").metadata_location
    assert loaded["metadata"]["format-version"] == 2


def test_pages(url):
    tables, pages, token = f"{url}/v1/main/namespaces/raw/tables", [], ""
    while token is not None:
        body = fetch(tables, pageToken=token, pageSize=2).body
        pages.append([each["name"] for each in body["identifiers"]])
        token = body["next-page-token"]
    assert pages == [["a", ODD], ["b", "c"]]
    whole = fetch(tables, pageSize=2).body  # Without a token, the specification wants all.
    assert len(whole["identifiers"]) == 4 and whole["next-page-token"] is None
    first = fetch(f"{url}/v1/main/namespaces", pageToken="", pageSize=1).body
    assert first["namespaces"] == [["public"]] and first["next-page-token"]


@pytest.mark.parametrize(
    ("path", "parameters", "status", "kind"),
    [
        ("config", {"warehouse": "mian"}, 404, "NoSuchWarehouseException"),
        ("config", {"warehouse": "a@b@c"}, 400, "BadRequestException"),
        ("main/namespaces", {"parent": "raw\x1fdeeper"}, 404, "NoSuchNamespaceException"),
        ("main/namespaces", {"pageSize": 0}, 400, "BadRequestException"),
        ("main/namespaces/nowhere", {}, 404, "NoSuchNamespaceException"),
        ("main/namespaces/nowhere/tables", {}, 404, "NoSuchNamespaceException"),
        ("main/namespaces/public/tables/recent", {}, 404, "NoSuchTableException"),
        ("main/namespaces/public/tables/a.b", {}, 404, "NoSuchTableException"),
        ("main/namespaces/system/tables/a", {}, 404, "NoSuchTableException"),
        ("main/namespaces/raw/tables/a", {"snapshots": "some"}, 400, "BadRequestException"),
        ("main/namespaces/public/views", {}, 404, "NotFoundException"),
    ],
)
def test_errors_have_the_specified_shape(url, path, parameters, status, kind):
    reply = fetch(f"{url}/v1/{path}", **parameters)
    message = reply.body["error"]["message"]
    assert message and reply.status == status
    assert reply.body == {"error": {"message": message, "type": kind, "code": status}}
    assert fetch(f"{url}/v1/{path}", "HEAD", **parameters)[:2] == (status, b"")


def test_writes_are_refused(shop, url):
    tip = shop.tip()
    for method, path in [
        ("POST", "namespaces"),
        ("POST", "namespaces/public/tables/orders"),
        ("DELETE", "namespaces/public/tables/orders"),
        ("POST", "transactions/commit"),
    ]:
        reply = fetch(f"{url}/v1/main/{path}", method)
        assert (reply.status, reply.body["error"]["type"]) == (403, "ForbiddenException")
    with pytest.raises(NotImplementedError):
        RestCatalog("c", uri=url).create_table("public.new", pa.schema([("id", pa.int64())]))
    assert shop.tip() == tip


def test_a_token_is_a_bearer_token(shop):
    with served(shop.client, TOKEN) as url:
        assert ids(RestCatalog("c", uri=f"{url}/iceberg", token=TOKEN)) == [1]
        for wrong in ({}, {"token": TOKEN[:-1]}):
            with pytest.raises(exceptions.UnauthorizedError):
                RestCatalog("c", uri=f"{url}/iceberg", **wrong)
