"""The stages of `fit`."""

from functools import partial
from pathlib import PurePath

from riemanninfer.errors import InputError
from riemanninfer.flows.recorded import Run
from riemanninfer.flows.runtime.task_runs import stage
from riemanninfer.flows.stages.capture import Store
from riemanninfer.flows.stages.derive import Derived, derive
from riemanninfer.storage import files
from riemanninfer.storage.training_set import TrainingFiles
from riemanninfer.tasks.batch import Batch
from riemanninfer.tasks.fit import check_metric_out, featurize_batch

_QUESTIONS_A_FILE = 128  # `fit` holds one file's features at a time


@stage("featurize")
def featurize(run: Run, store: Store) -> Derived:
    planner = run.inputs.planner
    assert planner

    def call(batch: Batch, address: str) -> partial:
        return partial(featurize_batch, batch, address, planner)

    folder = f"{run.settings.workspace}/lessons/{planner.features_name}"
    return derive(run, "featurize", folder, _QUESTIONS_A_FILE, lambda batch: f"{batch.name}.npz", call)


@stage("fit")
def fit(run: Run, training_set: Derived, out: str) -> None:
    """In the flow's process, which has every core to itself by now."""
    from riemanninfer.training import fitting

    inputs = run.inputs
    assert inputs.planner
    if not training_set.addresses:
        cause = next(iter(run.failures.values()))
        raise InputError(f"Every question in {inputs.data} failed, so there is nothing to fit on. The first: {cause}")
    run.workers.close()
    checkpoint = inputs.cache_key.checkpoint
    names = {
        "model": checkpoint.name,
        "revision": checkpoint.revision,
        "data": PurePath(inputs.data).name,
        "framings": sorted({inputs.planner.framing(problem) for problem in inputs.problems()}),
    }
    fitted = fitting.fit(TrainingFiles(training_set.addresses), inputs.planner, names, run.settings.by_source)
    for warning in fitted.warnings:
        run.notice(warning)
    metric = fitted.metric
    run.keep("metric.safetensors", content := metric.to_bytes())
    check_metric_out(out)
    files.write(out := files.absolute(out), content)
    parameters = metric.parameters
    run.tracker.metrics(
        {f"cross_validated/{name}": value for name, value in parameters.cross_validated.items()}
        | {f"weight/{term}": weight for term, weight in parameters.weights.items()}
    )
    run.summary |= {
        "metric": out,
        "graded": inputs.graded,
        "cross_validated": parameters.cross_validated,
        "weights": parameters.weights,
    }
