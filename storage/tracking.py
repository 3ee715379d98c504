"""MLflow. Only the flow's process logs, and a run is never left marked as running."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import isfinite
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param
from mlflow.exceptions import MlflowException

from riemanninfer.progress import interrupted, printable
from riemanninfer.storage import files
from riemanninfer.storage.experiment import open_experiment, runs_page, without_credentials
from riemanninfer.storage.owner import OWNER, has_died, this_process

_LONGEST_PARAM = 6000
_LONGEST_TAG = 5000
_LONGEST_NAME = 250
NOTE = "mlflow.note.content"
FLOW_RUN = "prefect.flow_run_id"


@dataclass(frozen=True)
class Tracker:
    client: MlflowClient
    experiment: str
    run_id: str
    url: str

    def params(self, values: Mapping[str, Any]) -> None:
        texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
        params = [Param(name, printable(text)[:_LONGEST_PARAM]) for name, text in texts.items()]
        self.client.log_batch(self.run_id, params=params)

    def metrics(self, values: Mapping[str, float | None]) -> None:
        self.series({0: values})

    def series(self, by_step: Mapping[Any, Mapping[str, float | None]]) -> None:
        now = int(1000 * time.time())
        known = [
            Metric(name, float(value), now, int(step))
            for step, values in by_step.items()
            for name, value in values.items()
            if value is not None and isfinite(value)
        ]
        self.client.log_batch(self.run_id, metrics=known)

    def data(self, name: str, fingerprint: str, context: str) -> None:
        dataset = Dataset(printable(name)[-500:], fingerprint, "external", json.dumps({"uri": name}))
        self.client.log_inputs(self.run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", context)])])

    def artifact(self, address: str) -> None:
        with files.on_disk(address) as path:
            self.client.log_artifact(self.run_id, path)

    def close_abandoned(self, has_ended: Callable[[str], bool]) -> None:
        """Ends other runs that were killed before they could: their process is gone, or their flow run `has_ended`."""
        for run in self.client.search_runs([self.experiment], "attributes.status = 'RUNNING'"):
            tags = run.data.tags
            died = has_died(tags.get(OWNER), run.info.start_time / 1000)
            if died or (OWNER in tags and FLOW_RUN in tags and has_ended(tags[FLOW_RUN])):
                status = self.client.get_run(run.info.run_id).info.status  # it may have ended well a moment ago
                if status == "RUNNING":
                    self.client.set_terminated(run.info.run_id, "KILLED")


@contextmanager
def _discreet() -> Iterator[None]:
    """MLflow's errors quote its URL, password and all, and Prefect would log them."""
    try:
        yield
    except MlflowException as error:
        raise ConnectionError(f"MLflow: {without_credentials(error.message)}") from None


def prepare_database(workspace: str) -> None:
    """Opening the workspace's own takes seconds the first time, which can be spent while Prefect's server starts."""
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        with _discreet():
            open_experiment(workspace)


@contextmanager
def tracked(workspace: str, name: str, tags: Mapping[str, str], parent: str | None = None) -> Iterator[Tracker]:
    with _discreet():
        client, experiment = open_experiment(workspace)
        tags = {**tags, OWNER: this_process(), **({"mlflow.parentRunId": parent} if parent else {})}
        run_id = client.create_run(experiment, tags=tags, run_name=printable(name)[:_LONGEST_NAME]).info.run_id
        try:
            yield Tracker(client, experiment, run_id, f"{runs_page(client, experiment, workspace)}/{run_id}")
        except BaseException as error:
            failed = isinstance(error, Exception) and not interrupted.is_set()
            said = printable(without_credentials(f"{type(error).__name__}: {error}"))
            with suppress(MlflowException):  # the first error is the one to show
                client.set_terminated(run_id, "FAILED" if failed else "KILLED")
                client.set_tag(run_id, "error", said[:_LONGEST_TAG])
            raise
        client.set_terminated(run_id)


def delete_run(workspace: str, run_id: str) -> None:
    """Quietly, if this MLflow does not know it."""
    with _discreet():
        client, _ = open_experiment(workspace)
        try:
            client.delete_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise


def relink_runs(client: MlflowClient, experiment: str, before: str, now: str) -> None:
    """Points the links in runs' descriptions from one server's address to another's."""
    token = None
    while True:
        page = client.search_runs([experiment], page_token=token)
        for run in page:
            if f"({before}/" in (note := run.data.tags.get(NOTE, "")):
                client.set_tag(run.info.run_id, NOTE, note.replace(f"({before}/", f"({now}/"))
        if not (token := page.token):
            return
