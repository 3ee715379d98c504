"""The Prefect flows, and functions that run each with whatever services it needs.

Keywords are `riemanninfer.settings.Settings`, and each function returns what its command prints with --json.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from riemanninfer.errors import Incomplete
from riemanninfer.progress import advance
from riemanninfer.settings import Settings

if TYPE_CHECKING:
    from riemanninfer.flows.inputs import Command
    from riemanninfer.flows.job import Job

Summary = dict[str, Any]


def _job(command: Any, data: str, settings: dict[str, Any], out: str | None = None) -> "Job":
    advance("starting")
    from riemanninfer.flows.job import Job

    return Job(command, str(data), Settings.parse(settings), None if out is None else str(out))


def _start_services(job: "Job") -> None:
    """The model's workers and Prefect's server get ready while the caller imports its flow."""
    from riemanninfer.storage.workspace import state_folder

    state_folder(job.settings.workspace)
    if job.needs_model and not job.settings.scheduler:
        job.workers.for_model()
    from riemanninfer.flows.runtime.prefect_api import start_api

    start_api(job.settings.workspace)


def _call(flow: Any, job: "Job", **more: Any) -> Summary:
    from riemanninfer.flows.runtime.flow_runs import mark_cancelled
    from riemanninfer.flows.runtime.prefect_api import using_api
    from riemanninfer.storage.tracking import prepare_database

    prepare_database(job.settings.workspace)
    with using_api(job.settings.workspace):
        try:
            return flow(job.data, settings=job.asked, job=job, **more)
        except Incomplete as incomplete:
            return incomplete.summary
        except KeyboardInterrupt:
            if job.cancelled:
                mark_cancelled(job.cancelled)  # Prefect has taken it for a crash
            raise


def _run(job: "Job") -> Summary:
    _start_services(job)
    from riemanninfer.flows.run_flow import run_flow

    return _call(run_flow, job, out=job.out)


def run(data: str, out: str | None = None, **settings: Any) -> Summary:
    with _job("run", data, settings, out) as job:
        return _run(job)


def sweep(data: str, runs: Sequence[dict[str, Any]], varied: Sequence[str]) -> list[Summary]:
    """`run` with each of some settings. In MLflow they share a parent, and are named for the `varied` ones."""
    from riemanninfer.flows.runtime.credentials import credentials
    from riemanninfer.storage.tracking import tracked

    summaries = []
    parent = None
    with credentials(runs[0].get("credentials")), ExitStack() as stack:
        for settings in runs:
            with _job("run", data, settings) as job:
                if not parent:  # not before the data has been checked
                    name = f"sweep {PurePath(job.data).name}: {', '.join(varied)}"
                    parent = stack.enter_context(tracked(job.settings.workspace, name, {"command": "sweep"}))
                    parent.params({"data": job.data} | {name: [run[name] for run in runs] for name in varied})
                job.parent = parent.run_id
                job.name = job.described(varied)
                summaries.append(_run(job))
    return summaries


def extract(data: str, **settings: Any) -> Summary:
    with _job("extract", data, settings) as job:
        _start_services(job)
        from riemanninfer.flows.extract_flow import extract_flow

        return _call(extract_flow, job)


def fit(data: str, out: str, **settings: Any) -> Summary:
    with _job("fit", data, settings, out) as job:
        _start_services(job)
        from riemanninfer.flows.fit_flow import fit_flow

        return _call(fit_flow, job, out=job.out)


def analyze(store: str, **settings: Any) -> Summary:
    with _job("analyze", store, settings) as job:
        _start_services(job)
        from riemanninfer.flows.analyze_flow import analyze_flow

        return _call(analyze_flow, job)


def dry_run(command: "Command", data: str, **settings: Any) -> Summary:
    """What is left to compute. The time is for this machine, from the speed of its matrix products."""
    from riemanninfer.engine.peak import peak_rate

    with _job(command, data, settings) as job:
        inputs = job.inputs
    cost = inputs.cost()
    estimate = {
        "records": inputs.count,
        "to_compute": cost.records,
        "tokens": cost.tokens,
        "disk_mb": cost.disk_bytes / 1e6,
    }
    if not job.settings.scheduler:
        rate = peak_rate(job.settings.precision, job.settings.device)
        estimate["seconds"] = cost.seconds(inputs.cache_key.checkpoint.shape, rate)
    return {"estimate": estimate}
