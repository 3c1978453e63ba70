"""`lake init` and `lake claim`: creating a lake on any catalog and storage."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from headrace.core.addresses import Address, PostgresAddress
from headrace.core.errors import ExistsError, LakeError
from headrace.lake.bootstrap import check_unused, create_catalog, write_first_commit
from headrace.lake.catalog.interface import LOCATION_RECORD, Catalog
from headrace.lake.format.records import Claim, DataLocation
from headrace.lake.lake import Lake
from headrace.lake.storage.folder import Folder
from headrace.lake.storage.interface import Storage
from headrace.lake.storage.location import CLAIM, offer_claim, read_claim, unguarded, write_claim
from headrace.lake.storage.s3.bucket import split_url
from headrace.pipeline.fingerprint import digest, encode


class CopySource(NamedTuple):
    """The lake that a new one is copied from."""

    address: Address
    anchor: str | None
    #: Copies the data files, and returns the function that fills the new catalog.
    copy_files: Callable[[Storage], Callable[[Catalog], None]]


def create_lake(
    address: Address, data: str | None, endpoint: str | None, origin: CopySource | None = None
) -> None:
    """Create a lake at `address`, with its files at `data`.

    The data location is reserved first, and the catalog appears last and atomically. After an
    interruption, only a call with the same arguments can use the location, and it resumes.
    """
    data = _checked(address, data, endpoint)
    if Lake.exists(address):
        raise ExistsError(f"There is already a lake at {address}. Name a new one.")
    if isinstance(address, Path) and not data and not origin:
        Lake.create(address)
        return
    # One address, such as localhost's, can mean another catalog on another machine.
    if isinstance(address, PostgresAddress):
        from headrace.lake.catalog.postgres.catalog import PostgresCatalog

        host = PostgresCatalog.check_unused(address)
    else:
        host = socket.gethostname()
        if data:
            check_unused(address)
    key = digest(host, str(address), data, origin and str(origin.address))
    location = DataLocation(key, data, endpoint, origin and origin.anchor)
    storage = unguarded(location) if data else Folder(Path(str(address)))
    _reserve(storage, location, data or str(address))
    contents = origin.copy_files(storage) if origin else write_first_commit

    def fill(catalog: Catalog) -> None:
        contents(catalog)
        catalog.write({}, {LOCATION_RECORD: encode(location)})

    if isinstance(address, PostgresAddress):
        with PostgresCatalog.creating(address) as catalog:
            fill(catalog)
    elif not create_catalog(address, fill, is_reserved=not data):
        raise ExistsError(f"Another process has just made a lake at {address}.")
    if data:
        with Lake.open(address) as lake:
            claim(lake)
    else:
        storage.remove([CLAIM])


def claim(lake: Lake) -> None:
    """Make this catalog the only one that may change its data."""
    if not lake.location or not lake.location.data:
        raise LakeError(f"The lake at {lake.address} holds its own data, and needs no claim.")
    if (old := read_claim(storage := unguarded(lake.location))) and old.lake != lake.location.id:
        raise LakeError(f"{lake.location.data} holds the data of another lake.")
    write_claim(storage, Claim(lake.location.id, lake.store.catalog.identity()))


def _checked(address: Address, data: str | None, endpoint: str | None) -> str | None:
    """Validate the options, and return `data` as it is stored. None is the catalog's own folder."""
    if "" in (data, endpoint):
        raise LakeError("--data or --endpoint is empty. Give it a value, or leave it out.")
    if isinstance(address, Path):
        _check_outside_lakes(address)
    if data and "://" in data:
        split_url(data)
        if endpoint and (not endpoint.startswith(("http://", "https://")) or {*"@?"} & {*endpoint}):
            raise LakeError(
                "Write the endpoint as https://HOST:PORT. Credentials come from the AWS settings."
            )
        return data.rstrip("/")
    if endpoint:
        raise LakeError("--endpoint is for data on S3. Add --data s3://BUCKET/PREFIX.")
    if not data and isinstance(address, PostgresAddress):
        raise LakeError(
            "A lake on PostgreSQL needs a place for its files. Add --data, with "
            "s3://BUCKET/PREFIX or a folder that all its machines mount."
        )
    if not data or (folder := Path(data).expanduser().resolve()) == address:
        return None
    _check_outside_lakes(folder, address)
    return str(folder)


def _check_outside_lakes(folder: Path, new_lake: Address | None = None) -> None:
    for parent in folder.parents:
        if parent == new_lake or Lake.exists(parent) or (parent / CLAIM).exists():
            raise LakeError(
                f"{folder} lies inside the lake at {parent}, whose gc could remove its files. "
                "Name a folder outside it."
            )


def _reserve(storage: Storage, location: DataLocation, shown: str) -> None:
    """Claim the data location for a new lake. If several processes try at once, one succeeds."""
    found = read_claim(storage)
    if not found and not storage.listing("data"):
        if isinstance(storage, Folder) and not storage.exists(CLAIM):
            check_unused(storage.root)
        found = offer_claim(storage, Claim(location.id))
    if found != Claim(location.id):
        holder = "an unfinished copy or lake" if found and not found.catalog else "another lake"
        raise ExistsError(f"{shown} holds the data of {holder}. Name another location.")
