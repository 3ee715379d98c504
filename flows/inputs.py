"""A data set taken in: checked whole before any work starts, and set against what the workspace already holds."""

import hashlib
import pickle
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from riemanninfer.engine.checkpoint import find_checkpoint
from riemanninfer.engine.hardware import resolve
from riemanninfer.errors import InputError
from riemanninfer.flows.runtime.cluster import has_gpu
from riemanninfer.planning.planner import Planner, choose_metric
from riemanninfer.problems.problem import Problem, Text
from riemanninfer.problems.reading import read_problems, read_texts
from riemanninfer.sampling.defaults import for_model
from riemanninfer.sampling.estimate import Estimate, estimate
from riemanninfer.settings import Settings, secretless
from riemanninfer.storage import files
from riemanninfer.storage.cache_key import DIGEST_LENGTH, CacheKey
from riemanninfer.storage.catalogue import KEY, locate
from riemanninfer.tasks.batch import Batch

Command = Literal["run", "extract", "fit"]


class Inputs:
    """Records wait in a private temporary file: memory stays flat, and a file edited mid-run changes nothing."""

    def __init__(self, data: str, cache_key: CacheKey, planner: Planner | None, records: Iterable[Problem | Text]):
        self.data = data
        self.cache_key = cache_key
        self.planner = planner
        self.graded = 0
        self.kinds: Counter[str] = Counter()
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._starts = array("q")
        keys = bytearray()
        content = hashlib.sha256()
        for record in records:
            key = cache_key.key(record)
            keys += key.encode()
            content.update(repr((record.id, key, getattr(record, "answer", None))).encode())
            self._starts.append(self._spool.tell())
            pickle.dump(record, self._spool)
            if isinstance(record, Problem):
                self.graded += record.answer is not None
                self.kinds[record.kind] += 1
        if not keys:
            raise InputError(f"{data} holds no records.")
        self.keys = np.frombuffer(keys, KEY)
        self.fingerprint = content.hexdigest()[:DIGEST_LENGTH]
        self.locations = locate(cache_key.folder, self.keys)

    @classmethod
    def of(cls, data: str, settings: Settings, command: Command) -> "Inputs":
        secretless(data)
        if command == "fit":
            settings = settings.replace(metric="none", adaptive=False, refine=0)
        settings = resolve(settings, has_gpu(settings)).replace(workspace=files.absolute(settings.workspace))
        checkpoint = find_checkpoint(settings.model, settings.revision)
        checkpoint.shape.select(settings.layers)
        if command == "extract":
            texts = read_texts(data, columns=settings.columns, limit=settings.limit)
            return cls(data, CacheKey("texts", checkpoint, settings), None, texts)
        metric = choose_metric(checkpoint, settings, files.read)
        settings = for_model(settings, checkpoint, metric)
        planner = Planner.of(checkpoint, settings, metric)
        guide = planner.steering_name if settings.adaptive or settings.refine else None
        problems = read_problems(data, columns=settings.columns, kind=settings.answer_type, limit=settings.limit)
        inputs = cls(data, CacheKey("chains", checkpoint, settings, guide), planner, problems)
        if command == "fit":
            inputs._check_fittable()
        return inputs

    def _check_fittable(self) -> None:
        from riemanninfer.training.fitting import check_answers

        check_answers(self.graded > 0, self.kinds, self.settings.by_source)
        if self.settings.by_source:
            counts = {len(problem.candidates) for problem in self.problems()}
            if len(counts) > 1 or 0 in counts:
                raise InputError(f"--by-source: every question in {self.data} needs the same number of candidates.")

    @property
    def count(self) -> int:
        return len(self.keys)

    @property
    def settings(self) -> Settings:
        return self.cache_key.settings

    @property
    def store(self) -> str:
        return f"{self.cache_key.folder}/{self.fingerprint}"

    def look_again(self) -> None:
        self.locations = locate(self.cache_key.folder, self.keys)

    def records(self, positions: Iterable[int] | None = None) -> Iterator[Problem | Text]:
        for position in range(self.count) if positions is None else positions:
            self._spool.seek(self._starts[position])
            yield pickle.load(self._spool)

    def problems(self, positions: Iterable[int] | None = None) -> Iterator[Problem]:
        return (record for record in self.records(positions) if isinstance(record, Problem))

    def missing(self) -> np.ndarray:
        """The positions of the records that are not stored. Of two that the model cannot tell apart, only the first."""
        positions = np.flatnonzero(~self.locations.stored)
        return np.sort(positions[np.unique(self.keys[positions], return_index=True)[1]])

    def cost(self) -> Estimate:
        return estimate(self.records(self.missing()), self.cache_key.checkpoint.shape, self.settings)

    def stored_batches(self, most: int) -> Iterator[Batch]:
        """The stored records, in batches that are the same however the data is ordered."""
        for shard, positions in self.locations.by_shard():
            slots = self.locations.slot[positions]
            for part in np.split(positions, np.flatnonzero(np.diff(slots // most)) + 1):
                yield Batch(part.tolist(), list(self.records(part)), shard, self.locations.slot[part].tolist())
