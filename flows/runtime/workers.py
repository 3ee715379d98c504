"""The Dask workers of one flow run: found or started only once there is work, and never given too much at once."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import islice
from typing import Any, TypeVar

from distributed import Client, LocalCluster, fire_and_forget

from riemanninfer.flows.runtime import cluster
from riemanninfer.progress import interrupted, log
from riemanninfer.settings import Settings
from riemanninfer.tasks.secrets import Secrets
from riemanninfer.tasks.worker import import_ahead, perform

_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_FOR_A_RESULT = 10

Item = TypeVar("Item")
Call = partial[Any]  # a function of `riemanninfer.tasks`, with all of its arguments


class Workers(ExitStack):
    """Closing it cancels whatever is in flight, and stops the workers that it started."""

    def __init__(self, settings: Settings, secrets: Secrets):
        super().__init__()
        self._settings = settings
        self._secrets = secrets
        self._started: dict[str, cluster.Options] = {}
        self._party = uuid.uuid4().hex
        self._closed = threading.Event()
        self._fetching = threading.Lock()
        self._interrupted = threading.Event()
        self._seen: list[dict[str, Any]] = []
        self._looked = -float("inf")

    @cached_property
    def _local(self) -> LocalCluster:
        return self.enter_context(cluster.local_cluster())

    @cached_property
    def client(self) -> Client:
        client = cluster.connect(self._settings.scheduler or self._local.scheduler_address)
        self.callback(client.close)
        self.callback(self._stop_fetching)
        return client

    def _stop_fetching(self) -> None:
        """Closing a client ends its futures, and a thread that then asks one for its result waits for ever."""
        self._closed.set()
        if self._fetching.acquire(timeout=_SECONDS_FOR_A_RESULT):
            self._fetching.release()

    def interrupt(self) -> None:
        """From any thread. The flow then ends as it does on Ctrl-C."""
        self._interrupted.set()

    def _start(self, workers: dict[str, cluster.Options], imports: list[str]) -> None:
        if new := {name: options for name, options in workers.items() if name not in self._started}:
            self._started |= new
            cluster.add_workers(self._local, new)
            for name in new:
                fire_and_forget(self.client.submit(import_ahead, imports, workers=name, pure=False))

    def for_model(self) -> int:
        """How many can run the model. Local ones start now, and do their slow imports while this process goes on."""
        if not self._settings.scheduler:
            self._start(cluster.model_workers(self._settings), ["riemanninfer.sampling.jobs"])
        return max(1, len(self._slots(model=True)))

    def for_geometry(self, wanted: int) -> int:
        """How many can do the other stages. Local ones start now, up to the `wanted` number that would be kept busy."""
        if not self._settings.scheduler:
            self._start(cluster.cpu_workers(wanted, self._started), [])
        return max(1, len(self._slots(model=False)))

    def _resources(self) -> list[dict[str, float]]:
        """Each worker's. A cluster's workers join and leave."""
        if not self._settings.scheduler:
            return [options["resources"] for options in self._started.values()]
        if time.monotonic() - self._looked > _SECONDS_BETWEEN_LOOKS:
            self._seen = cluster.workers_of(self.client)
            self._looked = time.monotonic()
        return [worker["resources"] for worker in self._seen]

    def _resource(self, model: bool) -> str | None:
        if model and self._settings.device == "cuda":
            return "GPU"
        offered = {name for resources in self._resources() for name in resources}
        return next((name for name in (("MODEL", "CPU") if model else ("CPU",)) if name in offered), None)

    def _slots(self, model: bool) -> list[int]:
        """How many such tasks each worker that takes them runs at once."""
        name = self._resource(model)
        return [int(held[name]) if name else 1 for held in self._resources() if not name or name in held]

    def _on_worker(self, client: Client, call: Call, resource: str | None) -> Any:
        key = f"{call.func.__name__}-{uuid.uuid4().hex}"
        work = partial(perform, call, self._party if resource == "GPU" else key, self._secrets)
        future = client.submit(work, key=key, resources={resource: 1} if resource else None)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not self._closed.is_set():
            if done.wait(1):
                with self._fetching:
                    if not self._closed.is_set():
                        return future.result()
        raise CancelledError

    def _submit(self, call: Call, model: bool, here: bool) -> Any:
        from riemanninfer.flows.runtime.task_runs import submit  # late, so that workers start before Prefect loads

        work = call if here else partial(self._on_worker, self.client, call, self._resource(model))
        return submit(call.func.__name__, work)

    def map(
        self,
        call_for: Callable[[Item], Call],
        items: Iterable[Item],
        *,
        model: bool = False,
        here: bool = False,
        first: deque[Item] | None = None,
    ) -> Iterator[tuple[Item, Callable[[], Any]]]:
        """As each item's task ends, the item and a function that returns the task's result or raises its error.

        Each worker has one task waiting and no more, so `items` can be any length. Items that the caller puts in
        `first` meanwhile go ahead of the rest. `here` is for work that is not worth a worker: this process does it.
        """
        items = iter(items)
        flying: dict[Any, tuple[Item, Callable[[], Any]]] = {}
        warned = False
        while True:
            slots = [0] if here else self._slots(model)
            while len(flying) < max(1, sum(slots) + len(slots)):
                if not (following := [first.popleft()] if first else list(islice(items, 1))):
                    break
                future, result = self._submit(call_for(following[0]), model, here)
                flying[future] = following[0], result
            if not flying:
                return
            if not slots and not warned:
                warned = True
                log.warning("Waiting for a Dask worker with the resource %s to join.", self._resource(model) or "CPU")
            if interrupted.is_set() or self._interrupted.is_set():
                raise KeyboardInterrupt
            for ended in wait(flying, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
                yield flying.pop(ended)

    def run(self, call: Call, here: bool = False) -> Any:
        """One task's result."""
        if not here:
            self.for_geometry(1)
        [(_, result)] = self.map(lambda same: same, [call], here=here)
        return result()
