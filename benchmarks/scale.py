"""What orchestration and storage cost, and how they grow. Each part prints one line of JSON for each measurement.

    overhead DATA   the share of a run that is not loading, model or geometry; then the same run with nothing to do
    records         `extract` on short texts with a tiny random model, at two sizes
    questions       `run` on given candidates with a tinier one, at two sizes: the flow's memory, and the serial share
    workers DATA    `run` on one and on two workers, each held to one core
    analyze         `analyze` on a store and on one ten times its size, on one and on two such workers

Options that this script does not know, such as --model and --limit, go to `run`. Times are of the whole command, from
outside. It needs Linux, and a machine with nothing else to do.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from distributed import Client

from riemanninfer.flows.runtime.cluster import local_cluster
from riemanninfer.storage import open_traces

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SERIAL_TASKS = ("score", "write_report")
Row = dict[str, Any]


def command(*arguments: Any, seconds_between_looks: float = 0.25) -> Row:
    """Its summary, with its `wall` seconds, the flow's peak memory, `cpu` seconds, and the workers' as a `timeline`."""
    began = time.perf_counter()
    peak = 0
    spent: dict[tuple[str, int], float] = {}
    timeline = []
    with tempfile.TemporaryFile() as out:
        process = psutil.Popen([sys.executable, "-m", "riemanninfer.cli", *map(str, arguments), "--json"], stdout=out)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
                spent["flow", process.pid] = sum(process.cpu_times()[:2])
                for child in process.children():
                    role = "prefect" if "prefect_server" in " ".join(child.cmdline()) else "workers"
                    spent[role, child.pid] = sum(child.cpu_times()[:2])
            timeline.append((time.time(), sum(seconds for (role, _), seconds in spent.items() if role == "workers")))
            with suppress(psutil.TimeoutExpired):
                process.wait(seconds_between_looks)
        wall = time.perf_counter() - began
        if process.returncode:
            raise SystemExit(f"riemanninfer {arguments[0]} ended with status {process.returncode}.")
        out.seek(0)
        cpu = {
            name: sum(s for (role, _), s in spent.items() if role == name) for name in ("flow", "prefect", "workers")
        }
        return json.load(out) | {"wall": wall, "driver_mb": peak / 1e6, "cpu": cpu, "timeline": timeline}


def tiny_model(folder: Path, words: str = "") -> Path:
    """With `words`, its vocabulary is little more than those, so that even its scores cost nearly nothing."""
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
    if words:
        tokenizer = tokenizer.train_new_from_iterator([words], vocab_size=500, show_progress=False)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 3, "num_attention_heads": 4}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    return folder / "model"


def texts(folder: Path, count: int) -> Path:
    lines = (json.dumps({"text": f"Parcel {n:06} weighs {n % 89 + 10} kilos."}) + "\n" for n in range(count))
    (path := folder / f"texts-{count}.jsonl").write_text("".join(lines))
    return path


@contextmanager
def growing_cluster() -> Iterator[tuple[str, Iterator[int]]]:
    """A scheduler's address, and an iterator that adds a one-core worker at each step and gives their number."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    with local_cluster() as cluster, Client(cluster) as client, ExitStack() as started:

        def grow() -> Iterator[int]:
            options = "--nthreads 1 --memory-limit 0 --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
            for count, core in enumerate(cores, 1):
                worker = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *options.split()]
                process = subprocess.Popen(["taskset", "-c", str(core), *worker], stderr=subprocess.DEVNULL)
                started.enter_context(process)
                started.callback(process.terminate)
                client.wait_for_workers(count)
                yield count

        yield cluster.scheduler_address, grow()


def overhead(folder: Path, arguments: argparse.Namespace, options: list[str]) -> Iterator[Row]:
    for name in ("first", "again"):
        done = command("run", arguments.data, "--workspace", folder, *options)
        stages = {stage: done["seconds"][stage] for stage in ("load", "model", "geometry")}
        share = 1 - sum(stages.values()) / done["wall"]
        yield {"run": name, "wall": done["wall"], **stages, "overhead_share": share, **done["tokens"]}


def records(folder: Path, arguments: argparse.Namespace, _: list[str]) -> Iterator[Row]:
    model = tiny_model(folder)
    import riemanninfer.storage.dataset  # noqa: F401  # so that the first opening does not pay for imports

    for count in (arguments.size, 10 * arguments.size):
        done = command("extract", texts(folder, count), "--model", model, "--workspace", folder / str(count))
        began = time.perf_counter()
        tokens = open_traces(done["store"]).sizes["token"]
        opening = time.perf_counter() - began
        sizes = [path.stat().st_size for path in Path(done["store"]).rglob("*") if path.is_file()]
        stored = {"tokens": tokens, "objects": len(sizes), "store_mb": sum(sizes) / 1e6, "open_seconds": opening}
        yield {"records": count, "wall": done["wall"], **done["seconds"], "driver_mb": done["driver_mb"], **stored}


def sums(folder: Path, count: int) -> Path:
    def row(n: int) -> Row:
        candidates = [f"Adding gives {n} + 2 = {n + k}.\nThe answer is {n + k}." for k in (2 + n % 2, 2)]
        return {"question": f"What is {n} + 2?", "answer": str(n + 2), "candidates": candidates}

    (path := folder / f"sums-{count}.jsonl").write_text("".join(json.dumps(row(n)) + "\n" for n in range(count)))
    return path


def serial_task_seconds(workspace: Path, timeline: list[tuple[float, float]]) -> float:
    """The workers' processor time during the tasks of which a run has only one."""
    with closing(sqlite3.connect(workspace / "prefect.db")) as database:
        tasks = database.execute("select name, start_time, end_time from task_run").fetchall()
    spans = [
        [datetime.fromisoformat(when).replace(tzinfo=UTC).timestamp() for when in span]
        for name, *span in tasks
        if name.startswith(SERIAL_TASKS)
    ]
    return float(np.diff(np.interp(spans, *zip(*timeline, strict=True))).sum())


def questions(folder: Path, arguments: argparse.Namespace, _: list[str]) -> Iterator[Row]:
    """In processor seconds, on a worker for each core: threads that wait for each other would count as work."""
    model = tiny_model(folder, "What is 1 + 2?\nAdding gives 1 + 2 = 3.\nThe answer is 3.")
    for count in (arguments.size, 10 * arguments.size):
        options = "--model", model, "--workers", psutil.cpu_count(), "--workspace", folder / str(count)
        done = command("run", sums(folder, count), *options)
        cpu = done["cpu"]
        alone = serial_task_seconds(folder / str(count), done["timeline"])
        share = (cpu["flow"] + cpu["prefect"] + alone) / sum(cpu.values())
        whole = {"questions": count, "wall": done["wall"], "driver_mb": done["driver_mb"]}
        yield whole | cpu | {"serial_tasks": alone, "serial_share": share}


def workers(folder: Path, arguments: argparse.Namespace, options: list[str]) -> Iterator[Row]:
    with growing_cluster() as (address, counts):
        walls = []
        for count in counts:
            run = "run", arguments.data, "--scheduler", address, *options
            # A cluster's workers outlive its runs, so loading the model and importing UMAP are left out.
            brief = "--limit", 2 * count, "--shard-size", 1, "--max-new-tokens", 32
            command(*run, *brief, "--workspace", folder / f"warm-{count}")
            done = command(*run, "--workspace", folder / str(count), seconds_between_looks=10)
            walls.append(done["wall"])
            yield {"workers": count, "wall": done["wall"], **done["seconds"], "speed_up": walls[0] / walls[-1]}


def analyze(folder: Path, arguments: argparse.Namespace, _: list[str]) -> Iterator[Row]:
    model = tiny_model(folder)
    stores = {}
    with growing_cluster() as (address, counts):
        shared = "--scheduler", address, "--workspace", folder / "workspace"
        for count in counts:
            for shards in {arguments.size, 10 * arguments.size} - set(stores):
                data = texts(folder, 64 * shards)
                stores[shards] = command("extract", data, "--model", model, "--shard-size", 64, *shared)["store"]
            command("analyze", stores[arguments.size], *shared)  # imports UMAP in each worker
            for shards, store in sorted(stores.items()):
                done = command("analyze", store, *shared)
                held = max(child.memory_info().rss for child in psutil.Process().children(recursive=True))
                memory = {"driver_mb": done["driver_mb"], "worker_mb_after": held / 1e6}
                yield {"workers": count, "shards": shards, "wall": done["wall"], **done["seconds"], **memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = parser.add_subparsers(required=True)
    for part, size in ((overhead, None), (records, 10_000), (questions, 10_000), (workers, None), (analyze, 4)):
        one = parts.add_parser(part.__name__, allow_abbrev=False)
        one.set_defaults(part=part)
        if size:
            one.add_argument("--size", type=int, default=size, help=f"records or shards in the smaller case ({size})")
        else:
            one.add_argument("data", metavar="DATA")
    arguments, options = parser.parse_known_args()
    if options and "data" not in arguments:
        parser.error(f"unknown options: {' '.join(options)}")
    with tempfile.TemporaryDirectory() as folder:
        for row in arguments.part(Path(folder), arguments, options):
            print(json.dumps({name: round(v, 3) if isinstance(v, float) else v for name, v in row.items()}), flush=True)


if __name__ == "__main__":
    main()
