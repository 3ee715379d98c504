"""Listing, verifying and cleaning a workspace."""

import io
import time
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, product
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from riemanninfer.errors import DamagedStore
from riemanninfer.progress import advance
from riemanninfer.storage import files, unfinished
from riemanninfer.storage.catalogue import Entry, invalidate, shards_below
from riemanninfer.storage.index import INDEX, Index
from riemanninfer.storage.run_file import RunFile
from riemanninfer.storage.shard import Shard
from riemanninfer.storage.workspace import is_read_only

DERIVED = ("plans", "lessons")


def indexes(workspace: str) -> Iterator[Index]:
    for name in sorted(files.listing(f"{workspace}/stores")):
        if name.endswith(f"/{INDEX}"):
            yield Index.read(f"{workspace}/stores/{name.rpartition('/')[0]}")


def finished_runs(workspace: str) -> Iterator[RunFile]:
    for name in files.listing(f"{workspace}/runs"):
        if name.endswith(f"/{RunFile.NAME}"):
            yield RunFile.read(workspace, name.partition("/")[0])


def _shards(workspace: str) -> Iterator[Entry]:
    """An atlas's parts are committed as shards are."""
    return chain(shards_below(f"{workspace}/stores"), shards_below(f"{workspace}/atlases"))


def _counts(entries: Iterable[Entry]) -> dict[str, float]:
    counts: dict[str, float] = dict.fromkeys(("complete", "unfinished", "damaged", "megabytes"), 0)
    for entry in entries:
        counts[entry.state] += 1
        counts["megabytes"] += entry.size / 1e6
    return counts


def contents(workspace: str) -> dict[str, Any]:
    stores = [
        {"store": index.store, "records": len(index.table)}
        | {name: index.description[name] for name in ("work", "model", "precision")}
        for index in indexes(workspace)
    ]
    runs = [
        {
            "run_id": run.summary["run_id"],
            "data": run.data,
            "model": run.settings["model"],
            "questions": run.summary["questions"],
        }
        for run in finished_runs(workspace)
    ]
    return {"stores": stores, "runs": runs, "shards": _counts(shards_below(f"{workspace}/stores"))}


def _damage(entry: Entry) -> str | None:
    if entry.state != "complete" or not entry.marker:
        return entry.cause
    shard = Shard(entry.address)
    try:
        for name in (file.removesuffix("/zarr.json") for file in entry.marker.files if file.endswith("/zarr.json")):
            array = shard.array(name)
            block = array.shards or array.chunks
            for corner in product(*(range(0, size, step) for size, step in zip(array.shape, block, strict=True))):
                shard.read(name, tuple(slice(at, at + step) for at, step in zip(corner, block, strict=True)))
    except (DamagedStore, ValueError) as error:
        return getattr(error, "cause", str(error))
    return None


def _spoilt_outputs(workspace: str) -> list[str]:
    """Plans and training sets, which a run takes on trust when it finds them."""
    spoilt = []
    for folder in (f"{workspace}/{name}" for name in DERIVED):
        for address in (f"{folder}/{name}" for name in files.listing(folder) if not name.endswith(files.DRAFT)):
            content = io.BytesIO(files.read(address))
            try:
                if address.endswith(".parquet"):
                    pq.ParquetFile(content).read()
                elif zipfile.ZipFile(content).testzip():
                    spoilt.append(address)
            except (pa.ArrowException, OSError, zipfile.BadZipFile):
                spoilt.append(address)
    return spoilt


def verify(workspace: str) -> dict[str, Any]:
    """Unless the workspace is read-only, what fails is withdrawn, so that the next run computes it again."""
    mending = not is_read_only(workspace)
    entries = list(_shards(workspace))
    damaged = {}
    for entry in entries:
        if cause := _damage(entry):
            damaged[entry.address] = cause
            if mending:
                invalidate(entry.address)
        advance("verifying", 1, len(entries))
    complete = {entry.address for entry in entries if entry.state == "complete"}
    for index in indexes(workspace):
        for shard in index.relocated().shards - complete if index.shards - complete else ():
            cause = f"it is gone, and {index.store} needs it: run that store's command again, or delete the store"
            damaged.setdefault(shard, cause)
    whole = (e for e in entries if e.address not in damaged and e.address.startswith(f"{workspace}/stores/"))
    counts = _counts(whole) | {"damaged": len(damaged)}
    for address in _spoilt_outputs(workspace):
        damaged[address] = "it cannot be read"
        if mending:
            files.remove(address)
    return {"shards": counts, "damaged": [{"shard": shard, "cause": cause} for shard, cause in damaged.items()]}


def clean(workspace: str, older_than_hours: float) -> dict[str, Any]:
    """What was written to more recently than that may belong to a run that is still going."""
    latest = time.time() - 3600 * older_than_hours
    removed = []

    def is_old(modified: float | None) -> bool:
        return older_than_hours <= 0 if modified is None else modified <= latest

    for entry in _shards(workspace):
        if entry.state != "complete" and is_old(entry.modified):
            invalidate(entry.address)
            files.remove(entry.address)
            removed.append({"shard": entry.address, "state": entry.state, "bytes": entry.size})
    for kind in ("stores", "atlases", "replies", "runs", unfinished.FOLDER, *DERIVED):
        folder = f"{workspace}/{kind}"
        for name, details in files.listing(folder).items():
            if (name.endswith(files.DRAFT) or kind == unfinished.FOLDER) and is_old(files.modified(details)):
                files.remove(f"{folder}/{name}")
                removed.append({"shard": f"{folder}/{name}", "state": "unfinished", "bytes": details["size"]})
    return {"removed": removed}
