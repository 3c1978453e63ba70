"""Iceberg metadata that stays true as the lake changes, and for readers other than PyIceberg."""

from pathlib import Path

import pytest
from pyiceberg.table import StaticTable

from tests.support.served import fetch, served


def test_each_version_has_its_own_metadata_through_compaction_and_gc(folder):
    client = folder.client
    for n in (1, 2):
        folder.load("t", f"n\n{n}\n", mode="append")
    old = client.get_table("t").metadata_location
    client.compact_table("t")
    new = client.get_table("t").metadata_location
    assert len(StaticTable.from_metadata(old).scan().plan_files()) == 2
    client.gc(older_than="0", grace="0")
    assert client.get_table("t").metadata_location == new and not Path(old).exists()
    assert StaticTable.from_metadata(new).scan().to_arrow()["n"].to_pylist() == [1, 2]


def test_uuid_partitions_have_no_summary_that_java_would_order_differently(project):
    keys = [f"{first}0000000-0000-0000-0000-000000000000" for first in "1f"]
    project.write({"t.sql": f"MODEL (partitioned_by [id]); SELECT unnest({keys})::UUID id"}).build()
    table = StaticTable.from_metadata(project.client.get_table("t").metadata_location)
    [manifest] = table.current_snapshot().manifests(table.io)
    assert not manifest.partitions
    assert all(table.scan(f"id = '{key}'").plan_files() for key in keys)


def test_the_catalog_takes_a_plus_for_a_space_as_java_writes_it(folder):
    names = {"a+b": "a b", "a%2Bb": "a+b", "c+d": "c+d"}
    for name in names.values():
        folder.load(f"my raw.{name}", "n\n1\n")
    with served(folder.client) as url:
        tables = f"{url}/iceberg/v1/main/namespaces/my+raw/tables"
        assert len(fetch(tables).body["identifiers"]) == 3
        for written, name in names.items():
            location = folder.client.get_table(f"my raw.{name}").metadata_location
            assert fetch(f"{tables}/{written}").body["metadata-location"] == location


@pytest.mark.lake("folder")
def test_the_catalog_gives_the_lakes_own_endpoint(project, s3):
    project.client.init_lake(s3.url, endpoint=s3.endpoint)
    project.load("t", "n\n1\n")
    with served(project.client) as url:
        table = fetch(f"{url}/iceberg/v1/main/namespaces/public/tables/t").body
        assert table["config"]["s3.endpoint"] == s3.endpoint
        assert fetch(f"{url}/iceberg/v1/config").body["defaults"] == table["config"]
