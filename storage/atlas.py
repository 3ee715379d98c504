"""A store's atlas: its layers are built apart, in parts that each have one writer, and a marker then names the parts.

    atlases/KEY/PART.zarr, PART.zarr.done.json   some layers, committed as a shard is
    atlases/KEY/NAME.json                        the atlas at the address atlases/KEY/NAME

KEY covers all that decides a layer. Atlases of other layers, or of the same records under other ids, share its parts.
"""

import time
import uuid
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray
from joblib import Parallel, delayed
from pydantic import BaseModel, ValidationError
from zarr.codecs import Crc32cCodec

from riemanninfer.errors import DamagedStore, InputError
from riemanninfer.geometry.atlas import PARTS, Atlas
from riemanninfer.geometry.atlas_builder import build_atlas
from riemanninfer.storage import files
from riemanninfer.storage.atlas_layout import join_layers, to_atlas, to_dataset
from riemanninfer.storage.cache_key import FORMAT_VERSION, check_version, digest
from riemanninfer.storage.catalogue import invalidate, shards_below
from riemanninfer.storage.index import Index
from riemanninfer.storage.landmarks import draw_landmarks, read_steps
from riemanninfer.storage.shard import MARKER, Marker
from riemanninfer.storage.zarr_store import zarr_store

# Raise it with any change to what an atlas holds, so that stored ones are built again.
VERSION = 1


@dataclass(frozen=True)
class AtlasJob:
    """What to build, and where. It is small enough to send to a task."""

    address: str
    store: str
    limit: int | None
    layers: list[int]
    seed: int
    without: list[str]

    @property
    def index(self) -> Index:
        return Index.read(self.store).first(self.limit)


class _AtlasMarker(BaseModel):
    format_version: int = FORMAT_VERSION
    attributes: dict[str, Any]
    parts: dict[int, str]
    record: list[str]
    chain: list[int]
    step: list[int]


def atlas_job(
    store: str,
    workspace: str,
    *,
    layers: Sequence[int] | None = None,
    seed: int = 0,
    without: Collection[str] = (),
    limit: int | None = None,
) -> AtlasJob:
    """The atlas of the first `limit` records of a finished `store`, at some of its `layers` or all."""
    index = Index.read(store).first(limit)
    chosen = index.choose(tuple(layers) if layers else None)
    left_out = sorted(PARTS.intersection(without))
    key = digest([VERSION, index.content, seed, left_out])
    name = digest([chosen, [digest(span.ids) for span in index.by_shard()]])
    return AtlasJob(f"{files.absolute(workspace)}/atlases/{key}/{name}", index.store, limit, chosen, seed, left_out)


def missing_layers(job: AtlasJob) -> list[int]:
    built = _whole_parts(job.address)
    return [layer for layer in job.layers if not any(layer in layers for layers in built.values())]


def build_layers(job: AtlasJob, layers: Sequence[int]) -> None:
    """Write one part. No two attempts share a name, so none can spoil another."""
    landmarks = draw_landmarks(job.index, job.seed)
    # One layer is read while another is built. More would only wait for Python's lock.
    in_pairs = Parallel(2, backend="threading", pre_dispatch="n_jobs", batch_size=1)
    build = delayed(partial(build_atlas, seed=job.seed, without=job.without))
    atlases = in_pairs(map(build, read_steps(landmarks, layers)))
    dataset = to_dataset(dict(zip(layers, atlases, strict=True)))
    part = f"{_folder(job.address)}/{time.time_ns() // 1000:x}-{uuid.uuid4().hex[:8]}.zarr"
    encoding = {name: {"chunks": array.shape, "compressors": [Crc32cCodec()]} for name, array in dataset.items()}
    with warnings.catch_warnings(action="ignore"):  # that consolidated metadata is not yet in the specification
        dataset.to_zarr(zarr_store(part, read_only=False), mode="w", encoding=encoding, write_empty_chunks=True)
    sizes = {name: details["size"] for name, details in files.listing(part).items()}
    files.write(part + MARKER, Marker(keys=list(map(str, layers)), files=sizes).model_dump_json().encode())


def commit_atlas(job: AtlasJob) -> str:
    """Once no layer is missing, make the atlas whole and return its address. One that is whole already is kept."""
    if atlas_exists(job.address):
        return job.address
    # Oldest last, so that every writer prefers the same copy of a layer that was built twice.
    parts = {layer: part for part, layers in reversed(_whole_parts(job.address).items()) for layer in layers}
    if missing := [layer for layer in job.layers if layer not in parts]:
        raise DamagedStore(job.address, f"layers {missing} are not built")
    index = job.index
    landmarks = draw_landmarks(index, job.seed)
    attributes = {name: index.description[name] for name in ("model", "revision")}
    marker = _AtlasMarker(
        attributes=attributes | {"atlas_version": VERSION, "seed": job.seed, "without": job.without},
        parts={layer: parts[layer] for layer in job.layers},
        record=landmarks.record,
        chain=landmarks.chain.tolist(),
        step=landmarks.step.tolist(),
    )
    files.write(f"{job.address}.json", marker.model_dump_json().encode())
    return job.address


def atlas_exists(address: str) -> bool:
    try:
        _read_marker(address)
    except (InputError, DamagedStore):
        return False
    return True


def open_atlas(address: str) -> xarray.Dataset:
    """The atlas that `run` or `analyze` printed, as a lazy data set by `layer` and `landmark`."""
    address = files.absolute(str(address))
    marker = _read_marker(address)
    dataset = join_layers(
        [
            _open_part(f"{_folder(address)}/{part}", chunks={}).sel(layer=layers)
            for part in dict.fromkeys(marker.parts.values())
            for layers in [[layer for layer in marker.parts if marker.parts[layer] == part]]
        ]
    )
    origins = {"record": np.array(marker.record, object), "chain": marker.chain, "step": marker.step}
    labels = {"landmark": np.arange(len(marker.record)), "end": ["birth", "death"]}
    dataset = dataset.assign_coords(labels | {name: ("landmark", values) for name, values in origins.items()})
    return dataset.sortby("layer").assign_attrs(marker.attributes)


def read_atlas(address: str, layer: int) -> Atlas:
    """One layer of the atlas that `run` or `analyze` printed, on which steps can be placed."""
    address = files.absolute(str(address))
    parts = _read_marker(address).parts
    if layer not in parts:
        raise InputError(f"{address} holds layers {list(parts)}, and not {layer}.")
    part = f"{_folder(address)}/{parts[layer]}"
    try:
        return to_atlas(_open_part(part, chunks=None), layer)
    except ValueError as error:  # a wrong checksum
        invalidate(part)
        raise DamagedStore(part, str(error)) from error


def _folder(address: str) -> str:
    return address.rpartition("/")[0]


def _whole_parts(address: str) -> dict[str, list[int]]:
    """The layers of each part beside an atlas, oldest first."""
    return {
        entry.address.rpartition("/")[2]: [int(key) for key in entry.marker.keys]
        for entry in shards_below(_folder(address))
        if entry.state == "complete" and entry.marker
    }


def _read_marker(address: str) -> _AtlasMarker:
    try:
        marker = _AtlasMarker.model_validate_json(files.read(f"{address}.json"))
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        raise InputError(f"{address} is not a finished atlas. `run` and `analyze` print theirs as `atlas`.") from None
    check_version(marker.format_version, address)
    if lost := sorted({*marker.parts.values()} - {*_whole_parts(address)}):
        raise DamagedStore(f"{_folder(address)}/{lost[0]}", "some of its files are missing or cut short")
    return marker


def _open_part(part: str, chunks: dict[str, int] | None) -> xarray.Dataset:
    return xarray.open_zarr(zarr_store(part, read_only=True), chunks=chunks, consolidated=True, zarr_format=3)
