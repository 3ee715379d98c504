"""A Dask worker's own state: whose turn it is, and the model that it holds between tasks."""

import atexit
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from dask.system import CPU_COUNT
from distributed import get_client, get_worker

from riemanninfer.engine.checkpoint import Checkpoint
from riemanninfer.engine.hardware import gpu_count, resolve
from riemanninfer.imports import without_collection
from riemanninfer.storage.cache_key import CacheKey
from riemanninfer.tasks.secrets import Secrets, in_environment

if TYPE_CHECKING:
    from riemanninfer.engine.model import Model


class _Turns:
    """UMAP cannot be entered by two threads, nor can two runs' secrets share the environment."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside = 0
        self._party = ""
        self._environment = ExitStack()

    @contextmanager
    def take(self, party: str, secrets: Secrets) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._inside or party == self._party)
            if not self._inside:
                self._environment.enter_context(in_environment(secrets))
            self._party = party
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                if not self._inside:
                    self._environment.close()
                self._changed.notify_all()


_turns = _Turns()
_loading = threading.Lock()
_held: dict[tuple[Checkpoint, str, str], "Model"] = {}


def perform(work: Callable[[], Any], party: str, secrets: Secrets) -> Any:
    """Only tasks of one `party` run at once, however many threads the worker has."""
    with _turns.take(party, secrets):
        return work()


def import_ahead(modules: list[str]) -> None:
    """For a worker that ends with its run."""
    atexit.register(os._exit, 0)  # taking the modules apart takes seconds, and triton's complains of frozen objects
    with without_collection():
        for module in modules:
            import_module(module)


def cancellation_check() -> Callable[[], None]:
    """A function that raises once nobody waits for this task. Dask cannot stop a task itself: it only marks it."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def check() -> None:
        if task.state == "cancelled":
            raise CancelledError

    return check


def peers() -> int:
    """How many workers on this machine may be running a model, this one included."""
    worker = get_worker()
    workers = get_client().scheduler_info(n_workers=-1)["workers"].values()
    resources = dict(worker.state.total_resources)
    return max(1, Counter(other["host"] for other in workers if other["resources"] == resources)[worker.ip])


def held_model(cache_key: CacheKey) -> "Model":
    import torch

    from riemanninfer.engine.model import Model

    # Dask leaves each worker one OpenMP thread, which would starve the model.
    torch.set_num_threads(max(1, CPU_COUNT // peers()))
    settings = resolve(cache_key.settings, has_gpu=gpu_count() > 0)
    wanted = cache_key.checkpoint, settings.precision, settings.device
    with _loading:
        if wanted not in _held:
            _held.clear()
            _held[wanted] = Model.load(*wanted)
        return _held[wanted]
