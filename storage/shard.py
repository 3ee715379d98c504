"""One shard: a Zarr group with one writer, and beside it the marker that makes it count."""

import math
import time
import uuid
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import zarr
from pydantic import BaseModel, ValidationError
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.storage import WrapperStore

from riemanninfer.errors import DamagedStore
from riemanninfer.storage import files, layout
from riemanninfer.storage.cache_key import FORMAT_VERSION, check_version
from riemanninfer.storage.layout import DIMENSIONS, row_axis, row_dimension
from riemanninfer.storage.zarr_store import zarr_store
from riemanninfer.trace import Trace

MARKER = ".done.json"
_OBJECT_BYTES = 32 << 20
_CHUNK_BYTES = 2 << 20
_STEPS_A_READ = 4096


class Marker(BaseModel):
    """`offsets[dimension][i]` is where record i begins, and `files` has the size of every object in the shard."""

    format_version: int = FORMAT_VERSION
    keys: list[str] = []
    spent: list[int] = []
    offsets: dict[str, list[int]] = {dimension: [0] for dimension in layout.ROWS}
    files: dict[str, int] = {}

    def has(self, variable: str) -> bool:
        return f"{variable}/zarr.json" in self.files


def read_marker(shard: str) -> Marker:
    try:
        marker = Marker.model_validate_json(files.read(shard + MARKER))
    except (FileNotFoundError, ValidationError):
        raise DamagedStore(shard, "its marker cannot be read") from None
    check_version(marker.format_version, shard)
    return marker


def shard_name(shard: str) -> str:
    return shard.rpartition("/")[2].removesuffix(".zarr")


class ShardWriter:
    """Streams records out in objects of bounded size. No two attempts share a name, so none can spoil another."""

    def __init__(self, store: str, description: dict[str, Any], label: str = ""):
        # Names sort by age, so that every reader prefers the same copy of a record that was computed twice.
        self.address = f"{store}/{time.time_ns() // 1000:x}-{uuid.uuid4().hex[:8]}{label}.zarr"
        self._description = description
        self._marker = Marker()
        self._layers: dict[str, list[int]] = {}
        self._arrays: dict[str, Any] = {}
        self._waiting: dict[str, list[np.ndarray]] = defaultdict(list)
        self._waiting_bytes: dict[str, int] = defaultdict(int)

    @cached_property
    def _group(self) -> zarr.Group:
        attributes = self._description | {"labels": layout.LABELS}
        return zarr.create_group(zarr_store(self.address, read_only=False), attributes=attributes)

    def add(self, key: str, record: str, traces: Sequence[Trace]) -> None:
        marker = self._marker
        marker.keys.append(key)
        marker.spent.append(sum(trace.spent for trace in traces))
        for offsets in marker.offsets.values():
            offsets.append(offsets[-1])
        for trace in traces:
            self._layers = self._layers or layout.layers_of(trace.steps)
            variables = layout.to_variables(record, trace)
            for dimension, rows in {row_dimension(n): v.shape[row_axis(n)] for n, v in variables.items()}.items():
                marker.offsets[dimension][-1] += rows
            for name, values in variables.items():
                # Any other is a small view, which would hold all of a chain's features.
                self._waiting[name].append(values if name == "hidden_states" else values.copy())
                self._waiting_bytes[name] += values.nbytes
                if self._waiting_bytes[name] >= _OBJECT_BYTES:
                    self._write(name, last=False)

    def _write(self, name: str, last: bool) -> None:
        axis = row_axis(name)
        values = np.concatenate(self._waiting[name], axis)
        if name not in self._arrays:
            self._arrays[name] = self._create(name, values, last)
        array = self._arrays[name]
        rows = values.shape[axis]
        # Whole objects only, so that none is ever read back and written again.
        ready, rest = np.split(values, [rows if last else rows - rows % (array.shards or array.chunks)[axis]], axis)
        if ready.size:
            array.append(ready, axis)
        self._waiting[name] = [rest.copy()]
        self._waiting_bytes[name] = rest.nbytes

    def _create(self, name: str, values: np.ndarray, last: bool) -> Any:
        """Small chunks share an object, so that one layer, or a few records, can be read alone."""
        axis = row_axis(name)
        layers = values.shape[:axis]
        row = values.shape[axis + 1 :]
        rows = values.shape[axis] if last else max(1, _OBJECT_BYTES * values.shape[axis] // values.nbytes)
        chunk_layers = (1,) if DIMENSIONS[name][-1] == "feature" or name == "attention" else layers
        chunks = min(rows, math.ceil(rows * math.prod(chunk_layers + row) * values.itemsize / _CHUNK_BYTES))
        chunk_rows = math.ceil(rows / chunks)
        chunk = (*chunk_layers, chunk_rows, *row)
        block = (*layers, chunk_rows * math.ceil(rows / chunk_rows), *row)
        floats = values.dtype.kind == "f"
        return self._group.create_array(
            name,
            shape=(*layers, 0, *row),
            dtype=values.dtype,
            dimension_names=DIMENSIONS[name],
            attributes=layout.ATTRIBUTES.get(name),
            chunks=chunk,
            shards=None if block == chunk else block,
            compressors=[Crc32cCodec()] if floats else [ZstdCodec(), Crc32cCodec()],  # floats do not compress
            fill_value=np.nan if floats else None,
            config={"write_empty_chunks": True},
        )

    def commit(self) -> Marker:
        for name in self._waiting:
            self._write(name, last=True)
        for name, layers in self._layers.items():
            if layers:
                self._group.create_array(
                    name, data=np.array(layers), dimension_names=[name], config={"write_empty_chunks": True}
                )
        with warnings.catch_warnings(action="ignore"):  # that consolidated metadata is not yet in the specification
            zarr.consolidate_metadata(self._group.store)
        self._marker.files = {name: details["size"] for name, details in files.listing(self.address).items()}
        files.write(self.address + MARKER, self._marker.model_dump_json().encode())
        return self._marker


class _EveryChunk(WrapperStore):
    """Zarr reads a missing chunk as its fill value. We write every chunk, so a missing one is damage."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        content = await super().get(key, prototype, byte_range)
        if content is None and "/c/" in key:
            raise ValueError(f"{key} is missing")
        return content


class Shard:
    def __init__(self, address: str):
        self.address = address
        self._store = _EveryChunk(zarr_store(address, read_only=True))
        self._arrays: dict[str, Any] = {}

    @cached_property
    def marker(self) -> Marker:
        return read_marker(self.address)

    @cached_property
    def layers(self) -> dict[str, list[int]]:
        """Along `layer` and along `other_layer`."""
        return {name: self.read(name).tolist() if self.marker.has(name) else [] for name in layout.LAYERS}

    @property
    def attention_layers(self) -> list[int]:
        return sorted(self.layers["layer"] + self.layers["other_layer"])

    def array(self, name: str) -> Any:
        if name not in self._arrays:
            self._arrays[name] = zarr.open_array(self._store, path=name, mode="r", zarr_format=3)
        return self._arrays[name]

    def read(self, name: str, selection: Any = ...) -> np.ndarray:
        try:
            return self.array(name)[selection]
        except (ValueError, RuntimeError, FileNotFoundError) as error:
            raise DamagedStore(self.address, f"{name}: {error}") from error

    def _rows(self, slots: range, name: str, layers: Sequence[int] = ()) -> np.ndarray:
        """[rows, ...] of a variable, or [rows, layers, ...], from whichever variable holds each layer."""
        offsets = self.marker.offsets[row_dimension(name)]
        rows = slice(offsets[slots.start], offsets[slots.stop])
        if not row_axis(name):
            return self.read(name, rows)
        found: dict[int, np.ndarray] = {}
        for variable, held in zip((name, f"other_{name}"), self.layers.values(), strict=True):
            if variable in DIMENSIONS and (wanted := [layer for layer in held if layer in layers]):
                columns = slice(None) if wanted == held else [held.index(layer) for layer in wanted]
                found.update(zip(wanted, self.read(variable, (columns, rows)), strict=True))
        return np.stack([found[layer] for layer in layers], axis=1)

    def stream(
        self, slots: Sequence[int], layers: Sequence[int] | None = None, attention_layers: Sequence[int] | None = None
    ) -> Iterator[list[Trace]]:
        """The traces of the records at rising `slots`, a few in memory at a time.

        States are read at `layers`, and attention statistics at `attention_layers` or else at `layers`. With neither,
        all that is stored of both.
        """
        attention_layers = attention_layers or layers or self.attention_layers
        layers = layers or self.layers["layer"]
        steps = self.marker.offsets["step"]
        chains = self.marker.offsets["chain"]
        held: dict[int, list[Trace]] = {}
        for number, slot in enumerate(slots):
            if slot not in held:
                near = [other for other in slots[number:] if steps[other + 1] - steps[slot] <= _STEPS_A_READ]
                span = range(slot, max([slot, *near]) + 1)
                traces = layout.to_traces(partial(self._rows, span), layers, attention_layers)
                held = {other: list(islice(traces, chains[other + 1] - chains[other])) for other in span}
            yield held[slot]

    def traces(
        self, slots: Sequence[int], layers: Sequence[int] | None = None, attention_layers: Sequence[int] | None = None
    ) -> list[list[Trace]]:
        """As `stream`, for slots in any order."""
        rising = sorted(set(slots))
        found = dict(zip(rising, self.stream(rising, layers, attention_layers), strict=True))
        return [found[slot] for slot in slots]
