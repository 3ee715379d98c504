"""Puts the answers in the order of the data, scores every method, and writes the report."""

from contextlib import ExitStack
from dataclasses import asdict
from functools import partial

import numpy as np
import pyarrow as pa

from riemanninfer.flows.recorded import Run
from riemanninfer.flows.runtime.task_runs import stage
from riemanninfer.flows.stages.derive import Derived
from riemanninfer.planning.metric import nearest_layers
from riemanninfer.progress import advance
from riemanninfer.report.geometry import RunGeometry
from riemanninfer.report.page import MAX_QUESTIONS
from riemanninfer.report.wording import described_metric
from riemanninfer.storage import files
from riemanninfer.storage.answers import user_columns
from riemanninfer.storage.answers_file import write_out
from riemanninfer.storage.atlas import open_atlas
from riemanninfer.storage.outcomes import Row, methods_in
from riemanninfer.storage.run_file import RunFile
from riemanninfer.tasks.evaluate import Browsed, Layout, Tables, score, tabulate
from riemanninfer.tasks.report import write_report

_QUESTIONS_A_TASK = 2000
# A task holds its chains' text several times over, and a thinking model's run to thousands of tokens each.
_TOKENS_A_TASK = 4_000_000


def _parts(run: Run) -> list[range]:
    """The positions in the data that each task takes."""
    count = run.inputs.count
    size = int(np.clip(_TOKENS_A_TASK / max(1, run.inputs.locations.spent.mean()), 1, _QUESTIONS_A_TASK))
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def _geometry(run: Run, planned_layer: int) -> RunGeometry | None:
    if "atlas" not in run.summary:  # every question failed
        return None
    atlas = open_atlas(run.summary["atlas"])
    return RunGeometry.of(atlas, *nearest_layers(atlas["layer"].to_numpy().tolist(), [planned_layer]))


def _browsed(run: Run, geometry: RunGeometry | None) -> dict[range, Browsed]:
    if not geometry or geometry.layer is None:
        return {}
    at = run.inputs.locations
    return {
        part: Browsed(
            address=f"{run.folder}/outcomes/{part.start}.parquet",
            stored={
                row: (at.shards[at.shard[position]], int(at.slot[position]))
                for row, position in enumerate(part)
                if position not in run.failures
            },
            atlas=run.summary["atlas"],
            layer=geometry.layer,
        )
        for part in _parts(run)
        if part.start < MAX_QUESTIONS
    }


def _write_tables(
    run: Run, plans: Derived, layout: Layout, browsed: dict[range, Browsed], here: bool
) -> tuple[dict[str, str], pa.Table]:
    """Workers make the rows, and this process only appends them. Returns the tables' addresses, and the counts."""
    parts = _parts(run)

    def call_for(number: int) -> partial:
        part = parts[number]
        sources = [
            run.failures[at] if at in run.failures else Row(plans.addresses[plans.file[at]], int(plans.row[at]))
            for at in part
        ]
        return partial(tabulate, list(run.inputs.problems(part)), sources, layout, browsed.get(part))

    writers: dict[str, files.TableWriter] = {}
    early: dict[int, Tables] = {}
    counts: list[pa.Table] = []
    with ExitStack() as stack:
        for number, result in run.workers.map(call_for, range(len(parts)), here=here):
            early[number] = result()
            while tables := early.pop(len(counts), None):
                for name, rows in tables.parts.items():
                    if name not in writers:
                        writers[name] = stack.enter_context(files.TableWriter(f"{run.folder}/{name}.parquet"))
                    writers[name].add(rows)
                # A copy, since a table that came from a worker holds on to the whole message.
                counts.append(tables.counts.take(np.arange(len(tables.counts))))
                advance("evaluate", len(tables.counts), run.inputs.count)
    return {name: writer.address for name, writer in writers.items()}, pa.concat_tables(counts)


@stage("evaluate")
def evaluate(run: Run, plans: Derived, out: str | None = None) -> None:
    """`out` is a file to write the answers to, besides the run's own."""
    inputs = run.inputs
    assert inputs.planner
    here = inputs.count <= _QUESTIONS_A_TASK
    if not here:
        run.workers.for_geometry(inputs.count // (10 * _QUESTIONS_A_TASK))
    names = methods_in(plans.addresses[0]) if plans.addresses else ["majority", "riemann"]
    layout = Layout(names, user_columns(inputs.problems()), run.settings)
    geometry = _geometry(run, inputs.planner.layer)
    browsed = _browsed(run, geometry)
    tables, counts = _write_tables(run, plans, layout, browsed, here)
    scores = run.workers.run(partial(score, tables["results"], counts), here)
    methods = scores["methods"]
    run.summary |= tables | scores | {"graded": inputs.graded, "answer_types": dict(inputs.kinds)}
    if inputs.graded:
        run.summary["accuracy"] = {name: found["accuracy"] for name, found in methods.items()}
    run.tracker.metrics(
        {f"{measure}/{name}": value for name, found in methods.items() for measure, value in found.items()}
        | {name: value for name, value in scores.items() if isinstance(value, float)}
    )

    run_file = RunFile(
        data=inputs.data,
        settings=run.settings.model_dump() | {"revision": inputs.cache_key.checkpoint.revision},
        summary=run.summarize(),
        plans=[kept.address.removeprefix(f"{run.settings.workspace}/") for kept in browsed.values()],
        metric=described_metric(inputs.planner.metric, run.settings.metric),
        geometry=asdict(geometry) if geometry else None,
    )
    run.keep(RunFile.NAME, run_file.model_dump_json().encode())
    run.summary["report"] = run.workers.run(partial(write_report, run.settings.workspace, run.tracker.run_id), here)
    for address in (*tables.values(), run.summary["report"]):
        run.tracker.artifact(address)
    if out:
        run.summary["out"] = write_out(out, tables["answers"], inputs.problems(), layout.columns)
