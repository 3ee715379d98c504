"""Faults and upkeep where the user has no servers."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient

from riemanninfer.errors import DamagedStore
from riemanninfer.storage import open_traces, upkeep

RECORDS = 60
SHARD = 2
WITHOUT_POSIX = """
import os, select, signal
del select.poll, signal.pthread_sigmask, signal.alarm, os.killpg
"""


@pytest.fixture(scope="module")
def extract(start, laptop, tiny_model_folder, write_rows, tmp_path_factory):
    rows = [{"id": f"t{n}", "text": f"Text number {n} counts to {n * n}.\n" * 3} for n in range(RECORDS)]
    data = write_rows(tmp_path_factory.mktemp("data") / "texts.jsonl", rows)
    options = "--model", tiny_model_folder, "--device", "cpu"

    def extract(workspace, shard=SHARD, **environment):
        return start(laptop | environment, "extract", data, *options, "--shard-size", shard, "--workspace", workspace)

    return extract


@pytest.fixture(scope="module")
def baseline(extract, tmp_path_factory):
    """An undisturbed run, by a user with a Prefect profile and MLflow settings of their own."""
    home, workspace = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("baseline")
    (home / "profiles.toml").write_text(
        profile := 'active = "mine"\n[profiles.mine]\nPREFECT_LOGGING_LEVEL = "ERROR"\n'
    )
    uri = f"sqlite:///{home}/mine.db"
    own = {"PREFECT_HOME": str(home), "MLFLOW_TRACKING_URI": uri, "MLFLOW_EXPERIMENT_NAME": "mine"}
    summary = extract(workspace, shard=RECORDS // 4, **own).ends()
    return summary | {"workspace": workspace, "home": home, "profile": profile, "uri": uri}


def markers(workspace):
    return sorted(workspace.glob("stores/*/*/*.done.json"))


def statuses(workspace):
    runs = MlflowClient(f"sqlite:///{workspace}/mlflow.db").search_runs(["1"], order_by=["start_time"])
    return [run.info.status for run in runs]


def test_the_users_own_settings_are_used_and_left_alone(baseline):
    client = MlflowClient(baseline["uri"])
    run = client.get_run(baseline["run_id"])
    assert (client.get_experiment(run.info.experiment_id).name, run.info.status) == ("mine", "FINISHED")
    assert not (baseline["workspace"] / "mlflow.db").exists()
    assert (baseline["home"] / "profiles.toml").read_text() == baseline["profile"]
    assert not (baseline["home"] / "prefect.db").exists()


def test_no_task_is_left_running_in_prefect(baseline):
    with closing(sqlite3.connect(baseline["workspace"] / "prefect.db")) as database:
        assert database.execute("select state_type from task_run").fetchall() == [("COMPLETED",)] * 5


def test_killed_then_interrupted_then_finished_by_two_runs_at_once(extract, baseline, until, tmp_path):
    killed = extract(tmp_path)
    killed.until(lambda: markers(tmp_path))
    killed.process.send_signal(signal.SIGSTOP)  # so that it cannot finish while we look
    hosts, environments = killed.listening(), [process.environ() for process in killed.members()]
    killed.process.kill()
    killed.ends(-signal.SIGKILL)
    assert set(hosts) == {"127.0.0.1"}
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}
    assert any(quiet.items() <= environment.items() for environment in environments)
    until(lambda: not killed.members())
    assert statuses(tmp_path) == ["RUNNING"]

    before, interrupted = len(markers(tmp_path)), extract(tmp_path)
    interrupted.until(lambda: len(markers(tmp_path)) > before)
    os.killpg(interrupted.process.pid, signal.SIGINT)  # as a terminal does
    interrupted.ends(130)
    assert "Traceback" not in interrupted.said
    until(lambda: not interrupted.members())
    assert statuses(tmp_path) == ["KILLED", "KILLED"]

    kept = [json.loads(marker.read_text()) for marker in markers(tmp_path)]
    keys = [key for marker in kept for key in marker["keys"]]
    assert len(set(keys)) == len(keys) < RECORDS
    # Both begin with the same missing shard, so there are two attempts at it.
    summaries = [command.ends() for command in [extract(tmp_path, shard=RECORDS), extract(tmp_path, shard=RECORDS)]]
    for summary in summaries:
        assert summary["tokens"]["reused"] >= sum(sum(marker["spent"]) for marker in kept)
        assert sum(summary["tokens"].values()) == baseline["tokens"]["computed"]
    assert statuses(tmp_path) == ["KILLED", "KILLED", "FINISHED", "FINISHED"]
    found, expected = open_traces(summaries[0]["store"]), open_traces(baseline["store"])
    np.testing.assert_array_equal(found.record, expected.record)
    np.testing.assert_array_equal(found.token_id, expected.token_id)
    np.testing.assert_allclose(found.hidden_states, expected.hidden_states, atol=1e-3, rtol=1e-3)


def test_a_kill_in_the_middle_of_a_task_keeps_its_work(start, laptop, tiny_model_folder, write_rows, until, tmp_path):
    """The second run also finds its workspace moved to an awkward name, and Python without POSIX's extras."""
    rows = [{"question": f"What is {n} + 1?", "answer": n + 1} for n in range(24)]
    options = "--model", tiny_model_folder, "--samples", 8, "--max-new-tokens", 40, "--adaptive"
    command = "run", write_rows(tmp_path / "sums.jsonl", rows), *options, "--workspace"
    before = tmp_path / "before"
    killed = start(laptop | {"RIEMANNINFER_COMMIT_SECONDS": "0"}, *command, before)
    killed.until(lambda: markers(before))
    for process in killed.members():
        process.kill()
    until(lambda: not killed.members())
    kept = [spent for marker in markers(before) for spent in json.loads(marker.read_text())["spent"]]
    assert 0 < len(kept) < len(rows)
    assert list(before.glob("unfinished/*/*.json"))

    (tmp_path / "sitecustomize.py").write_text(WITHOUT_POSIX)
    after = before.rename(tmp_path / "100% of %41?")
    summary = start(laptop | {"PYTHONPATH": str(tmp_path)}, *command, after).ends()
    assert summary["tokens"]["reused"] == sum(kept)
    assert (after / "mlflow-artifacts" / summary["run_id"] / "artifacts/report.html").exists()
    assert not before.exists()
    with closing(sqlite3.connect(after / "prefect.db")) as database:
        states = database.execute("select state_type from flow_run order by start_time").fetchall()
    assert states == [("CRASHED",), ("COMPLETED",)]
    assert not list(after.glob("unfinished/*/*.json"))


@pytest.fixture
def copy(baseline, tmp_path):
    """A workspace to damage, its store, and its four shards."""
    workspace = shutil.copytree(baseline["workspace"], tmp_path / "copy")
    store = workspace / Path(baseline["store"]).relative_to(baseline["workspace"])
    return workspace, store, sorted(store.glob("*.zarr"))


def chunk(shard):
    return shard / "hidden_states/c/0/0/0"


def flip(path):
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 100), flip])
def test_a_damaged_chunk_is_never_read_as_numbers(copy, damage):
    workspace, store, shards = copy
    damage(chunk(shards[1]))
    with pytest.raises(DamagedStore, match=shards[1].name):
        open_traces(store).hidden_states.compute(scheduler="synchronous")
    assert [entry["shard"] for entry in upkeep.verify(str(workspace))["damaged"]] == [str(shards[1])]
    assert len(markers(workspace)) == 3


def test_list_verify_and_clean(copy, start, laptop):
    workspace, store, shards = copy

    def command(*arguments, status=0):
        return start(laptop, *arguments, "--workspace", workspace).ends(status)

    assert upkeep.verify(str(workspace))["damaged"] == []
    unfinished = shutil.copytree(shards[0], store / "0-unfinished.zarr")
    (draft := store / "0-unfinished.zarr.done.json.0.part").write_text("{")
    listed = command("list")
    assert [(entry["store"], entry["records"]) for entry in listed["stores"]] == [(str(store), RECORDS)]
    assert (listed["shards"]["complete"], listed["shards"]["unfinished"]) == (4, 1)

    flip(chunk(shards[2]))
    (plan := workspace / "plans/planner/cut.parquet").parent.mkdir(parents=True)
    plan.write_bytes(b"PAR1")
    assert [entry["shard"] for entry in command("verify", status=3)["damaged"]] == [str(shards[2]), str(plan)]
    assert not plan.exists()

    assert upkeep.clean(str(workspace), older_than_hours=6) == {"removed": []}
    removed = {entry["shard"] for entry in command("clean", "--older-than", 0)["removed"]}
    assert removed == {str(unfinished), str(draft), str(shards[2])}
    assert sorted(store.glob("*.zarr")) == [shards[0], shards[1], shards[3]]
