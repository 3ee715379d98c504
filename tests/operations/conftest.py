"""Real commands and real servers. Every start costs seconds, so tests share them and each meets several faults."""

import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
PATIENCE = 400  # seconds; only a hung test waits this long


class Family:
    """The processes that inherit one mark in their environment, which finds them even once they are orphans."""

    def __init__(self):
        self.mark = {"RIEMANNINFER_TEST_FAMILY": uuid.uuid4().hex}

    def members(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if self.mark.items() <= process.environ().items():
                    found.append(process)
        return found

    def listening(self):
        hosts = []
        for process in self.members():
            with suppress(psutil.NoSuchProcess):
                hosts += [c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
        return hosts


class Command(Family):
    def __init__(self, arguments, environment, folder):
        super().__init__()
        self._out, self._err = (folder / f"{uuid.uuid4().hex}.{name}" for name in ("out", "err"))
        command = [sys.executable, "-m", "riemanninfer.cli", *map(str, arguments), "--json"]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                command, env=environment | self.mark, cwd=folder, stdout=out, stderr=err, process_group=0,
                # A shell's background jobs inherit an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )  # fmt: skip

    @property
    def said(self):
        return self._err.read_text()

    def until(self, condition):
        """Waits for something that must happen while the command runs."""
        return _until(
            lambda: condition() or (self.process.poll() is not None and pytest.fail(f"It ended: {self.said}"))
        )

    def ends(self, status=0):
        assert self.process.wait(PATIENCE) == status, self.said
        return json.loads(self._out.read_text() or "null")


def _until(condition, every=0.05):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(every)
    return found


@pytest.fixture(scope="session")
def until():
    return _until


@pytest.fixture(scope="session")
def laptop(tmp_path_factory):
    """The environment of a user with no servers, no credentials, and nothing said about telemetry."""
    foreign = ("AWS_", "DASK_", "DO_NOT_TRACK", "FSSPEC_", "HF_HUB_DISABLE_TELEMETRY", "MLFLOW_", "PREFECT_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return kept | {"PREFECT_HOME": str(tmp_path_factory.mktemp("prefect")), "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    commands, folder = [], tmp_path_factory.mktemp("commands")

    def start(environment, *arguments):
        commands.append(Command(arguments, environment, folder))
        return commands[-1]

    yield start
    for command in commands:
        for process in command.members():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        command.process.wait()


@pytest.fixture(scope="session")
def stack_script():
    return runpy.run_path(str(ROOT / "infra/stack.py"))


@pytest.fixture(scope="session")
def program(stack_script):
    def find(name):
        try:
            return stack_script["program"](name)
        except stack_script["StackError"] as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))

    return find


@pytest.fixture(scope="module")
def stack(stack_script, program):
    for name in ("postgres", "weed"):
        program(name)
    family = Family()
    # The libraries' own retries are cut short, so that an outage soon reaches ours.
    hurried = {"AWS_MAX_ATTEMPTS": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}
    polling = {"PREFECT_WORKER_QUERY_SECONDS": "2", "PREFECT_WORKER_PREFETCH_SECONDS": "1"}
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to the user that runs PostgreSQL
        Path(folder).chmod(0o711)
        with stack_script["Stack"](Path(folder), hurried | polling | family.mark) as running:
            running.family = family
            yield running
    _until(lambda: not family.members())
