"""A store's index: the records of one data set, in order, and the shard that holds each."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from riemanninfer.errors import InputError
from riemanninfer.problems.problem import Problem, Text
from riemanninfer.storage import files
from riemanninfer.storage.cache_key import check_version, digest
from riemanninfer.storage.catalogue import KEY, Locations, locate
from riemanninfer.storage.shard import shard_name

INDEX = "index.parquet"
_ROWS_A_GROUP = 5000


@dataclass(frozen=True)
class Span:
    """Some records of one shard."""

    shard: str
    slots: list[int]
    ids: list[str]
    grading: list[str | None]

    @property
    def problems(self) -> list[Problem | None]:
        """Without their questions; None where there is no gold answer."""
        return [Problem("", "", **json.loads(facts)) if facts else None for facts in self.grading]


def _grading(record: Problem | Text) -> str | None:
    """What it takes to grade a question's chains again, for `analyze`."""
    if isinstance(record, Text) or record.answer is None:
        return None
    return json.dumps({"answer": record.answer, "choices": record.choices, "kind": record.kind})


def _shard_column(store: str, locations: Locations, rows: Any) -> pa.Array:
    # Relative, so that a workspace can be moved: a bare name in this store, or STORE/NAME in one beside it.
    names = ["/".join(shard.removeprefix(f"{store}/").split("/")[-2:]) for shard in locations.shards]
    return pa.DictionaryArray.from_arrays(locations.shard[rows], names)


def index_records(
    store: str, description: dict[str, Any], records: Iterable[Problem | Text], keys: np.ndarray, locations: Locations
) -> None:
    """Of those of the records that are stored."""
    numbered = ((position, record) for position, record in enumerate(records) if locations.shard[position] >= 0)
    with files.TableWriter(f"{store}/{INDEX}") as writer:
        while group := dict(islice(numbered, _ROWS_A_GROUP)):
            positions = list(group)
            columns = {
                "position": positions,
                "id": [record.id for record in group.values()],
                "shard": _shard_column(store, locations, positions),
                "slot": locations.slot[positions],
                "grading": pa.array(map(_grading, group.values()), pa.string()),
                "key": pa.array(keys[positions], pa.string()),
            }
            writer.add(pa.table(columns, metadata={"recipe": json.dumps(description)}))


@dataclass(frozen=True)
class Index:
    store: str
    description: dict[str, Any]
    table: pa.Table

    @classmethod
    def read(cls, store: str) -> "Index":
        store = files.absolute(store)
        try:
            table = files.read_table(f"{store}/{INDEX}")
        except (FileNotFoundError, NotADirectoryError, pa.ArrowInvalid):
            raise InputError(
                f"{store} is not a finished store: it has no readable {INDEX}. `riemanninfer list` names the stores."
            ) from None
        description = json.loads(table.schema.metadata[b"recipe"])
        check_version(description["format_version"], store)
        return cls(store, description, table)

    def write(self) -> None:
        files.write_table(f"{self.store}/{INDEX}", self.table)

    @property
    def folder(self) -> str:
        """Where the stores of its cache key are."""
        return self.store.rpartition("/")[0]

    def relocated(self) -> "Index":
        """Pointing to the whole copies that there are now, as after another data set's run has redone a damaged shard.

        It is this same index if any record has no such copy.
        """
        if "key" not in self.table.column_names:
            return self
        locations = locate(self.folder, self.table["key"].to_numpy().astype(KEY))
        if not locations.stored.all():
            return self
        columns = dict(zip(self.table.column_names, self.table.columns, strict=True))
        columns |= {"shard": _shard_column(self.store, locations, slice(None)), "slot": locations.slot}
        return replace(self, table=pa.table(columns, metadata=self.table.schema.metadata))

    def first(self, records: int | None) -> "Index":
        return replace(self, table=self.table[:records])

    def choose(self, layers: tuple[int, ...] | None) -> list[int]:
        stored = self.description["layers"]
        if missing := sorted({*(layers or ())} - {*stored}):
            raise InputError(f"--layers: {self.store} holds layers {stored}, and not {missing}.")
        return sorted({*(layers or stored)})

    @property
    def shards(self) -> set[str]:
        return {self._address(name) for name in self.table["shard"].combine_chunks().unique().to_pylist()}

    @property
    def content(self) -> str:
        """A digest of which stored records these are, whatever their order and ids."""
        return digest([digest([shard_name(span.shard), span.slots]) for span in self.by_shard()])

    def by_shard(self) -> Iterator[Span]:
        """A span for each shard, oldest first, with its slots rising."""
        names = self.table["shard"].combine_chunks()
        order = np.lexsort((self.table["slot"].to_numpy(), names.indices))
        parts = np.split(order, np.flatnonzero(np.diff(names.indices.to_numpy()[order])) + 1)
        table = self.table.select(["shard", "slot", "id", "grading"]).combine_chunks()
        for rows in sorted(parts, key=lambda rows: shard_name(names[rows[0]].as_py())):
            yield self._span(table.take(rows))

    def spans(self) -> Iterator[Span]:
        """In the order of the data: a span for each run of records that one shard holds."""
        shards = self.table["shard"].combine_chunks().indices
        for start, end in pairwise([0, *np.flatnonzero(np.diff(shards)) + 1, len(shards)]):
            yield self._span(self.table[start:end])

    def _address(self, name: str) -> str:
        return f"{self.folder if '/' in name else self.store}/{name}"

    def _span(self, rows: pa.Table) -> Span:
        columns = (rows[name].to_pylist() for name in ("slot", "id", "grading"))
        return Span(self._address(rows["shard"][0].as_py()), *columns)
