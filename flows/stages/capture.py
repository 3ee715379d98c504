"""Gets every record's traces into the store."""

import math
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from riemanninfer.flows.inputs import Inputs
from riemanninfer.flows.recorded import Run
from riemanninfer.flows.runtime.bisection import bisecting
from riemanninfer.flows.runtime.task_runs import stage
from riemanninfer.problems.problem import Text
from riemanninfer.progress import advance
from riemanninfer.storage import files
from riemanninfer.storage.index import index_records
from riemanninfer.tasks.batch import Batch
from riemanninfer.tasks.capture import capture_batch

# A task commits as it goes, so it may be long. These keep what it is sent small, and the last task's wait short.
_CHAINS_A_TASK = {"cpu": 4096, "cuda": 8192}
_TEXTS_A_TASK = 4096
_CHARACTERS_A_TASK = {"cpu": 400_000, "cuda": 8_000_000}


@dataclass(frozen=True)
class Store:
    address: str
    records: int


def _batches(inputs: Inputs, missing: np.ndarray, workers: int) -> Iterator[Batch]:
    """Of equal size, and the same number for every worker."""
    settings = inputs.settings
    most = _CHAINS_A_TASK[settings.device] / settings.samples if inputs.planner else _TEXTS_A_TASK
    size = settings.shard_size or math.ceil(len(missing) / (workers * math.ceil(len(missing) / (workers * most))))
    batch = Batch([], [])
    characters = 0
    for position, record in zip(missing, inputs.records(missing), strict=True):
        batch.positions.append(int(position))
        batch.records.append(record)
        if isinstance(record, Text):
            characters += len(record.text) + sum(len(message.content) for message in record.messages)
        if len(batch) >= size or characters >= _CHARACTERS_A_TASK[settings.device]:
            yield batch
            batch = Batch([], [])
            characters = 0
    if batch:
        yield batch


def _compute(run: Run, missing: np.ndarray) -> dict[int, str]:
    """Returns the causes of failure, by position."""
    inputs = run.inputs
    workers = run.workers.for_model()
    topic = uuid.uuid4().hex
    reported: dict[int, float] = defaultdict(float)

    def report(first: int, done: float) -> None:
        """Progress within the batch that begins at position `first`. A batch that is redone is not counted twice."""
        if done > reported[first]:
            advance("model", done - reported[first], len(missing))
            reported[first] = done

    def call_for(batch: Batch) -> partial:
        steering = inputs.planner if inputs.cache_key.guide else None
        return partial(capture_batch, batch, inputs.cache_key, inputs.store, steering, topic)

    run.workers.client.subscribe_topic(topic, lambda event: report(*event[1]))
    failures: dict[int, str] = {}
    for batch, captured in bisecting(run.workers, call_for, _batches(inputs, missing, workers), failures, model=True):
        report(batch.positions[0], len(batch))
        failures.update(captured.failures)
        run.timings["model"].append(captured.timing)
        run.loading = max(run.loading, captured.loading)
    return failures


@stage("capture")
def capture(run: Run) -> Store:
    inputs = run.inputs
    if "store" in run.summary:  # this is not the first attempt
        inputs.look_again()
    causes = {}
    if (missing := inputs.missing()).size:
        files.check_room(run.settings.workspace, inputs.cost().disk_bytes)
        run.computed = np.union1d(run.computed, missing)
        causes = {inputs.keys[position]: cause for position, cause in _compute(run, missing).items()}
        inputs.look_again()
    lost = np.flatnonzero(~inputs.locations.stored).tolist()
    run.failures = {at: causes.get(inputs.keys[at], "its shard was removed or damaged during the run") for at in lost}
    index_records(inputs.store, inputs.cache_key.description, inputs.records(), inputs.keys, inputs.locations)
    run.summary["store"] = inputs.store
    return Store(inputs.store, inputs.count - len(lost))
