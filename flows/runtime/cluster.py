"""Finds a Dask cluster, or starts one on loopback."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any

from riemanninfer.engine.hardware import gpu_count
from riemanninfer.errors import InputError
from riemanninfer.progress import log
from riemanninfer.settings import Settings

if TYPE_CHECKING:
    from distributed import Client, LocalCluster

# Whatever wakes up takes a core from one of the model's threads, and all the others wait for that one.
_QUIET = {
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.cycle": "10s",
    "distributed.admin.tick.interval": "1s",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    "logging.distributed": "critical",
}
# Dask would keep each connection's last thousand messages, and a task's has its questions and the metric.
_NO_MESSAGE_LOG = {"distributed.admin.low-level-log-length": 0}
_BYTES_A_WORKER = 4 << 30

Options = dict[str, Any]


def connect(address: str) -> "Client":
    """Never the default client, which may be the user's own."""
    import dask
    from distributed import Client

    try:
        with dask.config.set(_NO_MESSAGE_LOG):
            return Client(address, set_as_default=False, timeout=20)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot reach Dask at {address} ({error}).") from error


def workers_of(client: "Client") -> list[dict[str, Any]]:
    return list(client.scheduler_info(n_workers=-1)["workers"].values())


def has_gpu(settings: Settings) -> bool:
    """On a cluster, `--device cuda` is believed: its GPU workers may be yet to join."""
    if not settings.scheduler:
        return gpu_count() > 0
    if settings.device != "auto":
        return settings.device == "cuda"
    with connect(settings.scheduler) as client:
        if not workers_of(client):
            log.info("Waiting for a Dask worker to join.")
            client.wait_for_workers(1)
        return any("GPU" in worker["resources"] for worker in workers_of(client))


def model_workers(settings: Settings) -> dict[str, Options]:
    """By name. A GPU takes two tasks at once, so that one's tail overlaps the next one's start."""
    if settings.device != "cuda":
        return {f"model-{n}": {"resources": {"MODEL": 1, "CPU": 1}} for n in range(settings.workers or 1)}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpu_count())))).split(",")
    return {
        f"model-{n}": {"nthreads": 2, "resources": {"GPU": 2}, "env": {"CUDA_VISIBLE_DEVICES": gpu}}
        for n, gpu in enumerate(visible[: settings.workers])
    }


def cpu_workers(wanted: int, present: dict[str, Options]) -> dict[str, Options]:
    """Those to add to the `present` ones, within the cores and the memory that the cgroup allows."""
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    count = max(1, min(wanted, CPU_COUNT, MEMORY_LIMIT // _BYTES_A_WORKER))
    held = sum("CPU" in options["resources"] for options in present.values())
    return {f"cpu-{n}": {"resources": {"CPU": 1}} for n in range(held, count)}


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Threads started here, and processes that they start, never get the Ctrl-C that a terminal sends to all."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    resource_tracker.ensure_running()  # or it would start later, and lift the mask as it does
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def local_cluster() -> Iterator["LocalCluster"]:
    """With no workers yet."""
    import dask
    from distributed import LocalCluster

    with dask.config.set(_QUIET | _NO_MESSAGE_LOG):
        with _deaf_to_interrupts():  # the flow stops its workers, which would otherwise each die with a traceback
            cluster = LocalCluster(
                n_workers=0, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                silence_logs=logging.CRITICAL,
            )  # fmt: skip
        with cluster:
            yield cluster


def add_workers(cluster: "LocalCluster", workers: dict[str, Options]) -> None:
    """Does not wait for them."""
    from distributed import Nanny

    for name, options in workers.items():
        cluster.worker_spec[name] = {"cls": Nanny, "options": cluster.new_spec["options"] | options}
    cluster.scale(len(cluster.worker_spec))
