"""Where tasks go, and how many at once, on a cluster whose GPUs are only advertised."""

import gc
import os
import time
import tracemalloc
from concurrent.futures import CancelledError
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import Thread
from types import SimpleNamespace
from uuid import uuid4

import pytest
from distributed import Client, KilledWorker, LocalCluster, Worker, get_worker
from prefect import flow, get_client
from prefect.events import emit_event

from riemanninfer.flows.runtime import flow_runs
from riemanninfer.flows.runtime.bisection import bisecting
from riemanninfer.flows.runtime.cluster import has_gpu
from riemanninfer.flows.runtime.prefect_api import start_api, using_api
from riemanninfer.flows.runtime.workers import Workers
from riemanninfer.settings import Settings
from riemanninfer.tasks.batch import Batch

ON_LOOPBACK = dict(
    protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False}
)


def where(_):
    return get_worker().name


@pytest.fixture(scope="module")
def in_flow(tmp_path_factory):
    start_api(workspace := str(tmp_path_factory.mktemp("workspace")))
    with using_api(workspace):
        yield lambda body: flow(body)()


@pytest.fixture
def cluster():
    with LocalCluster(n_workers=0, processes=False, threads_per_worker=1, **ON_LOOPBACK) as cluster:
        yield cluster


def join(cluster, name, resource):
    """From an address other than the Prefect API's, as a worker on another machine would."""
    options = {"resources": {resource: 1}, "host": "127.0.0.2", "dashboard_address": "127.0.0.1:0"}
    cluster.worker_spec[name] = {"cls": Worker, "options": cluster.new_spec["options"] | options}
    cluster.scale(len(cluster.worker_spec))
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(len(cluster.worker_spec))


def test_model_tasks_go_to_gpus_and_few_wait_there(cluster, in_flow):
    settings = Settings(scheduler=cluster.scheduler_address)
    for name in ("cpu-1", "cpu-2", "cpu-3"):
        join(cluster, name, "CPU")
    assert not has_gpu(settings)
    given = []

    def call_for(number):
        given.append(number)
        if number == 0:
            join(cluster, "gpu", "GPU")
        return partial(where, number)

    def body():
        with Workers(settings.replace(device="cuda"), {}) as workers:
            for ended, (_, result) in enumerate(workers.map(call_for, range(10), model=True)):
                assert result() == "gpu"
                assert len(given) - ended <= 2
            assert {result() for _, result in workers.map(call_for, range(1, 10))} <= {"cpu-1", "cpu-2", "cpu-3"}

    in_flow(body)
    assert len(given) == 19 and has_gpu(settings)


def test_a_client_that_the_user_has_open_does_not_take_the_work(cluster, in_flow):
    join(cluster, "asked for", "CPU")

    def body():
        with Workers(Settings(scheduler=cluster.scheduler_address), {}) as workers:
            return workers.run(partial(where, 0))

    with LocalCluster(n_workers=1, processes=False, **ON_LOOPBACK) as theirs, Client(theirs) as notebook:
        assert in_flow(body) == "asked for"
        assert notebook.submit(where, 0).result() == 0


def test_records_that_break_their_task_fail_alone(cluster, in_flow, tmp_path):
    join(cluster, "cpu", "CPU")

    def work(batch):
        if 3 in batch.positions:
            raise ZeroDivisionError("as ever")
        # Blamed for a neighbour's crash, with its batch, with its half and by itself.
        if 6 in batch.positions and (blamed := len(list(tmp_path.iterdir()))) < 3:
            (tmp_path / str(blamed)).touch()
            raise KilledWorker("plan", SimpleNamespace(address="a worker"), 3)
        return batch.records

    def body():
        batches = [Batch([0, 1, 2, 3], list("abcd")), Batch([4, 5, 6, 7], list("efgh"))]
        with Workers(Settings(scheduler=cluster.scheduler_address), {}) as workers:
            return [done for _, done in bisecting(workers, lambda batch: partial(work, batch), batches, failures)]

    failures = {}
    assert sorted(record for done in in_flow(body) for record in done) == list("abcefgh")
    assert failures == {3: "ZeroDivisionError: as ever"}


def test_a_run_on_another_machine_is_given_up_only_when_its_heartbeats_stop(in_flow, until):
    beating, silent = (SimpleNamespace(id=uuid4(), deployment_id=uuid4()) for _ in range(2))
    now = datetime.now(UTC)
    emit_event("prefect.flow-run.heartbeat", {"prefect.resource.id": f"prefect.flow-run.{beating.id}"})
    with get_client(sync_client=True) as client:
        until(lambda: not flow_runs._has_gone_silent(client, beating, now - timedelta(hours=1)), every=0.5)
        assert flow_runs._has_gone_silent(client, silent, now - timedelta(hours=1))
        assert not flow_runs._has_gone_silent(client, silent, now)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_closing_frees_every_thread_that_waits_for_a_worker():
    with LocalCluster(n_workers=0, processes=False, **ON_LOOPBACK) as cluster:
        for _ in range(10):
            with Workers(Settings(scheduler=cluster.scheduler_address), {}) as workers:
                wait = partial(workers._on_worker, workers.client, partial(where, 0), None)
                threads = [Thread(target=pytest.raises, args=(CancelledError, wait), daemon=True) for _ in range(8)]
                for thread in threads:
                    thread.start()
                while len(cluster.scheduler.tasks) < len(threads):
                    time.sleep(0.01)
            for thread in threads:
                thread.join(5)
                assert not thread.is_alive()
            while cluster.scheduler.tasks:
                time.sleep(0.01)


def test_the_flow_lets_go_of_what_it_has_sent_to_its_own_workers(in_flow):
    def traced_growth():
        with Workers(Settings(), {}) as workers:
            workers.run(partial(len, b""))
            tracemalloc.start()
            for _ in range(12):
                workers.run(partial(len, os.urandom(1 << 20)))
            gc.collect()
            held = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
            return held

    assert in_flow(traced_growth) < 6 << 20
