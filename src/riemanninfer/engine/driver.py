"""Runs many jobs on one engine at once, for any number of threads."""

import gc
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from riemanninfer.engine.chain import Chain
from riemanninfer.engine.engine import Engine
from riemanninfer.engine.limits import Limits
from riemanninfer.engine.model import Model
from riemanninfer.engine.recorder import Capture
from riemanninfer.errors import InputError
from riemanninfer.trace import Trace

# A job yields chains for the engine. It is resumed when they have all finished, and returns its traces.
Job = Generator[list[Chain], None, list[Trace]]

_SECONDS_BETWEEN_TURNS = 0.02


@dataclass(eq=False)
class _Request:
    job: Job
    future: Future[list[Trace]] = field(default_factory=Future)
    awaited: set[Chain] = field(default_factory=set)


class Driver:
    """Whichever thread calls `step` works for all, so one caller's last chains share a batch with the next's first."""

    def __init__(self, engine: Engine):
        self.engine = engine
        self.broken = False
        self._queued: deque[_Request] = deque()
        self._cancelled: deque[_Request] = deque()
        self._owners: dict[Chain, _Request] = {}

    @classmethod
    def of(cls, model: Model, capture: Capture, top_p: float, share: float = 1.0) -> "Driver":
        """The model's own, so that its cache and graphs are made once. `share` is of the free memory."""
        with model.lock:
            if model.driver and not model.driver._suits(capture, top_p):
                model.driver = None
                gc.collect()  # or the new cache would be sized from what the old one leaves
            model.driver = model.driver or cls(Engine(model, capture, Limits.fitting(model, share), top_p))
            return model.driver

    def _suits(self, capture: Capture, top_p: float) -> bool:
        runner = self.engine.runner
        return not self.broken and runner.recorder.capture == capture and runner.top_p == top_p

    @property
    def busy(self) -> bool:
        return bool(self._queued or self._owners)

    def submit(self, job: Job) -> Future[list[Trace]]:
        """Jobs start in this order. Cancelling the future stops the job's chains."""
        request = _Request(job)
        request.future.add_done_callback(lambda future: self._cancelled.append(request) if future.cancelled() else None)
        self._queued.append(request)
        return request.future

    def step(self) -> bool:
        """Takes one step of the engine, or returns False if another thread is taking one."""
        if self.broken:
            raise RuntimeError("The engine failed while it worked for another thread.")
        if not self.engine.model.lock.acquire(blocking=False):
            return False
        try:
            self._step()
        except BaseException:  # an interrupt too can land between two changes that belong together
            self.broken = True
            raise
        finally:
            self.engine.model.lock.release()
        return True

    def as_completed(
        self, jobs: Iterable[Job], on_pass: Callable[[int, int], None]
    ) -> Iterator[tuple[int, list[Trace] | Exception]]:
        """Each job's number, with its traces or the reason why it alone failed.

        Meanwhile `on_pass` gets the numbers of jobs that have ended and of tokens computed.
        """
        numbers = {self.submit(job): number for number, job in enumerate(jobs)}
        count = len(numbers)
        before = self.engine.runner.rows_computed
        done: SimpleQueue[Future[list[Trace]]] = SimpleQueue()
        for future in numbers:
            future.add_done_callback(done.put)
        try:
            while numbers:
                waits = done.empty() and not self.step()
                on_pass(count - len(numbers), self.engine.runner.rows_computed - before)
                try:
                    future = done.get(waits, _SECONDS_BETWEEN_TURNS)
                except Empty:
                    continue
                error = future.exception()
                yield (
                    numbers.pop(future),
                    error if isinstance(error, InputError | FloatingPointError) else future.result(),
                )
        finally:
            for future in numbers:
                future.cancel()

    def _step(self) -> None:
        while self._cancelled:
            for chain in self._cancelled.popleft().awaited:
                self.engine.stop(chain)
        while self._queued and self.engine.has_room:
            self._resume(self._queued.popleft())
        for chain in self.engine.step():
            request = self._owners.pop(chain)
            request.awaited.remove(chain)
            if not request.awaited:
                self._resume(request)

    def _resume(self, request: _Request) -> None:
        with suppress(InvalidStateError):  # it was cancelled just now
            try:
                chains: list[Chain] = []
                while not chains and not request.future.cancelled():
                    chains = next(request.job)
                self.engine.add(chains)
            except StopIteration as done:
                request.future.set_result(done.value)
            except Exception as error:
                request.future.set_exception(error)
            else:
                request.awaited = set(chains)
                self._owners.update(dict.fromkeys(chains, request))
