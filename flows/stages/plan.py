"""Answers every stored question by every method."""

import shlex
from functools import partial

from riemanninfer.flows.recorded import Run
from riemanninfer.flows.runtime.task_runs import stage
from riemanninfer.flows.stages.capture import Store
from riemanninfer.flows.stages.derive import Derived, derive
from riemanninfer.storage.cache_key import digest
from riemanninfer.storage.outcomes import OUTCOME
from riemanninfer.tasks.batch import Batch
from riemanninfer.tasks.plan import plan_batch

_QUESTIONS_A_TASK = 512
_NOT_FOR_FIT = {"adaptive", "refine", "metric", "without"}


def _fit_command(run: Run) -> str:
    """With every option that `fit` needs in order to find this run's chains."""
    words = ["riemanninfer", "fit", run.job.data, "--out", "metric.safetensors"]
    for name, value in run.job.asked.model_dump(exclude_defaults=True, exclude=_NOT_FOR_FIT).items():
        option = name.replace("_", "-")
        if name == "examples":
            words += ["--config", "YOUR_CONFIG.yaml"]
        elif isinstance(value, bool):
            words.append(f"--{option}" if value else f"--no-{option}")
        elif isinstance(value, dict):
            words.append(f"--{option}={','.join(map('='.join, value.items()))}")
        elif isinstance(value, tuple):
            words.append(f"--{option}={','.join(map(str, value)) or 'all'}")
        else:
            words.append(f"--{option}={value}")
    return shlex.join(words)


def warn_of_metric(run: Run) -> None:
    """Before the long work, so that the user can stop and fit one."""
    assert run.inputs.planner
    for notice in run.inputs.planner.notices(run.inputs.problems(), _fit_command(run)):
        run.notice(notice)


@stage("plan")
def plan(run: Run, store: Store) -> Derived:
    planner = run.inputs.planner
    assert planner

    def name(batch: Batch) -> str:
        return f"{batch.name}.parquet"

    def call(batch: Batch, address: str) -> partial:
        return partial(plan_batch, batch, address, planner)

    folder = f"{run.settings.workspace}/plans/{digest([planner.name, OUTCOME.names])}"
    return derive(run, "plan", folder, _QUESTIONS_A_TASK, name, call)
