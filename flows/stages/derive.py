"""What `plan` and `featurize` share: a file for each batch of stored questions, made only where there is none."""

import math
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from riemanninfer.flows.recorded import Run
from riemanninfer.flows.runtime.bisection import bisecting
from riemanninfer.flows.runtime.workers import Call
from riemanninfer.progress import advance
from riemanninfer.storage import files
from riemanninfer.tasks.batch import Batch

_QUESTIONS_WORTH_A_WORKER = 500


class Derived:
    """For each position in the data, its `file` among the `addresses`, or -1 if it failed, and its `row` there."""

    def __init__(self, count: int):
        self.addresses: list[str] = []
        self.file = np.full(count, -1, np.int32)
        self.row = np.zeros(count, np.int32)

    def add(self, batch: Batch, address: str) -> None:
        self.file[batch.positions] = len(self.addresses)
        self.row[batch.positions] = np.arange(len(batch))
        self.addresses.append(address)


def derive(
    run: Run, stage: str, folder: str, most: int, name: Callable[[Batch], str], call: Callable[..., Call]
) -> Derived:
    """`call(batch, address)` is the task that writes the file for a batch, of `most` questions at most."""
    inputs = run.inputs
    derived = Derived(inputs.count)
    made = set(files.names(folder))

    def done(batch: Batch) -> None:
        derived.add(batch, f"{folder}/{name(batch)}")
        advance(stage, len(batch), inputs.count)

    def not_made() -> Iterator[Batch]:
        questions = 0
        for batch in inputs.stored_batches(most):
            if name(batch) in made:
                done(batch)
                continue
            questions += len(batch)
            run.workers.for_geometry(math.ceil(questions / _QUESTIONS_WORTH_A_WORKER))
            yield batch

    batches = not_made()
    if first := next(batches, None):
        tasks = bisecting(run.workers, lambda b: call(b, f"{folder}/{name(b)}"), chain([first], batches), run.failures)
        for batch, timing in tasks:
            run.timings["geometry"].append(timing)
            done(batch)
    return derived
