"""Runs the services of a cluster as local processes on loopback, until interrupted.

PostgreSQL, an S3 server, Prefect's server and worker, MLflow, a Dask scheduler and two Dask workers. Their data, logs,
ports and generated credentials are kept in one folder, so the stack comes back as it was.
"""

import argparse
import json
import os
import pwd
import random
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import psutil
import s3fs

ROOT = Path(__file__).resolve().parent.parent
HOST = "127.0.0.1"
BUCKET = "riemanninfer"
POOL = "riemanninfer"
DASK_WORKERS = ("dask-worker-1", "dask-worker-2")

_WAVES = ("postgres",), ("s3", "prefect", "mlflow", "dask"), (*DASK_WORKERS, "prefect-worker")
_WEED_PARTS = ("master", "volume", "filer", "s3")
_PORTS = ("postgres", "prefect", "mlflow", "dask", *_WEED_PARTS, *(f"{part}.grpc" for part in _WEED_PARTS))
_SECONDS_TO_START = 300
_HTTP = httpx.Client(trust_env=False)
_DASK_ON_LOOPBACK = f"--host {HOST} --no-dashboard --dashboard-address {HOST}:0"  # HTTP is served regardless
# What the user has set for other servers must not lead the stack's processes to them.
_FOREIGN = ("AWS_", "DASK_", "FSSPEC_", "MLFLOW_", "PG", "PREFECT_", "WEED_")
_NO_CALLS_HOME = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


class StackError(Exception):
    pass


def program(name: str) -> str:
    if found := shutil.which(name, path=ROOT / ".venv/stack/bin") or shutil.which(name):
        return found
    raise StackError(f"{name} is not installed. Run: micromamba create -p .venv/stack -f infra/environment.yml")


def _python(module: str, arguments: str) -> list[str]:
    return [sys.executable, "-m", module, *arguments.split()]


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _free_ports() -> dict[str, int]:
    """From below the range that outgoing connections use, so that none is taken while its service is down."""
    free = (port for port in random.sample(range(20000, 32000), 1000) if not _listening(port))
    return dict(zip(_PORTS, free, strict=False))


def _write_private(path: Path, text: str) -> None:
    path.touch(0o600)
    path.write_text(text)


class Stack:
    """A context manager. `environment` is what a process needs to use the stack; `overrides` are added to it."""

    def __init__(self, folder: Path, overrides: dict[str, str] | None = None):
        self._postgres = Path(program("postgres")).resolve()
        self._weed = program("weed")
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        for private in ("logs", "s3", "prefect"):
            (self.folder / private).mkdir(0o700, exist_ok=True)
        if not (saved := self.folder / "stack.json").exists():
            passwords = {name: secrets.token_hex(16) for name in ("postgres", "s3", "prefect")}
            _write_private(saved, json.dumps({"ports": _free_ports(), "passwords": passwords}))
        state = json.loads(saved.read_text())
        self.ports: dict[str, int] = state["ports"]
        self.passwords: dict[str, str] = state["passwords"]
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.variables = {
            **_NO_CALLS_HOME,
            "AWS_ACCESS_KEY_ID": "riemanninfer",
            "AWS_SECRET_ACCESS_KEY": self.passwords["s3"],
            "AWS_ENDPOINT_URL": self.url("s3"),
            "AWS_DEFAULT_REGION": "us-east-1",
            "MLFLOW_TRACKING_URI": self.url("mlflow"),
            "PREFECT_HOME": str(self.folder / "prefect"),
            "PREFECT_API_URL": f"{self.url('prefect')}/api",
            "PREFECT_API_AUTH_STRING": f"riemanninfer:{self.passwords['prefect']}",
            "RIEMANNINFER_DATA": f"s3://{BUCKET}/questions",
            "RIEMANNINFER_WORKSPACE": f"s3://{BUCKET}/workspace",
            "RIEMANNINFER_SCHEDULER": f"tcp://{HOST}:{self.ports['dask']}",
            **(overrides or {}),
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}
        self.environment = inherited | self.variables
        # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._database_user: dict[str, Any] = (
            {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if nobody else {}
        )

    def url(self, name: str) -> str:
        return f"http://{HOST}:{self.ports[name]}"

    def log(self, name: str) -> Path:
        return self.folder / "logs" / f"{name}.log"

    @property
    def s3(self) -> s3fs.S3FileSystem:
        credentials = {"key": self.variables["AWS_ACCESS_KEY_ID"], "secret": self.passwords["s3"]}
        return s3fs.S3FileSystem(endpoint_url=self.url("s3"), use_listings_cache=False, **credentials)

    def _database(self, name: str, driver: str) -> str:
        return f"postgresql+{driver}://riemanninfer:{self.passwords['postgres']}@{HOST}:{self.ports['postgres']}/{name}"

    def _service(self, name: str) -> tuple[list[str], dict[str, str]]:
        """Its command, and what it alone has in its environment. Secrets stay off command lines, which all can read."""
        ports = self.ports
        scheduler = self.variables["RIEMANNINFER_SCHEDULER"]
        match name:
            case "postgres":
                return [str(self._postgres), "-D", "postgres", "-h", HOST, "-p", str(ports[name]), "-k", ""], {}
            case "s3":
                options = (
                    f"server -dir=s3 -ip={HOST} -ip.bind={HOST} -master.telemetry=false -master.peers=none -s3 "
                    "-s3.port.iceberg=0 -master.volumeSizeLimitMB=256 -volume.max=0 -volume.preStopSeconds=0 "
                    "-volume.minFreeSpace=100MiB -filer.localSocket=s3/filer.sock -s3.localSocket=s3/s3.sock"
                )
                places = [f"-{p}.port={ports[p]} -{p}.port.grpc={ports[f'{p}.grpc']}" for p in _WEED_PARTS]
                return [self._weed, "-logtostderr", *" ".join([options, *places]).split()], {}
            case "prefect":
                return _python("prefect", f"server start --host {HOST} --port {ports[name]}"), {
                    "PREFECT_SERVER_DATABASE_CONNECTION_URL": self._database("prefect", "asyncpg"),
                    "PREFECT_SERVER_API_AUTH_STRING": self.variables["PREFECT_API_AUTH_STRING"],
                    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": self.url(name),
                    # In memory, a restart would lose the leases and leave their slots taken for ever.
                    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
                }
            case "mlflow":
                return _python("mlflow", f"server --workers 1 --host {HOST} --port {ports[name]}"), {
                    "MLFLOW_BACKEND_STORE_URI": self._database("mlflow", "psycopg2"),
                    "MLFLOW_ARTIFACTS_DESTINATION": f"s3://{BUCKET}/mlflow",
                    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
                }
            case "prefect-worker":  # it makes its pool
                options = f"--pool {POOL} --type process --install-policy never"
                return _python("riemanninfer.flows.runtime.prefect_worker", options), {}
            case "dask":
                no_message_log = {"DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH": "0"}
                return _python("dask", f"scheduler --port {ports[name]} {_DASK_ON_LOOPBACK}"), no_message_log
            case _:
                options = f"--name {name} --nthreads 1 --memory-limit 0 --resources CPU=1"
                return _python("dask", f"worker {scheduler} {options} {_DASK_ON_LOOPBACK}"), {}

    def _ready(self, name: str) -> bool:
        if name == "postgres":
            probe = [self._postgres.with_name("pg_isready"), "-q", "-h", HOST, "-p", str(self.ports[name])]
            return subprocess.run(probe).returncode == 0
        if name in DASK_WORKERS:
            return "Registered to" in self.log(name).read_text()
        if name == "prefect-worker":
            user, _, password = self.variables["PREFECT_API_AUTH_STRING"].partition(":")
            return self._answers(f"{self.url('prefect')}/api/work_pools/{POOL}", (user, password))
        if name == "dask":
            return _listening(self.ports[name])
        return self._answers(self.url(name) + {"s3": "/status", "prefect": "/api/health", "mlflow": "/health"}[name])

    @staticmethod
    def _answers(url: str, auth: tuple[str, str] | None = None) -> bool:
        with suppress(httpx.TransportError):
            return _HTTP.get(url, auth=auth).is_success
        return False

    def _run(self, name: str, command: list[Any], text: str = "", **options: Any) -> None:
        options = {"env": self.environment, "cwd": self.folder} | options
        done = subprocess.run(command, input=text, text=True, capture_output=True, **options)
        if done.returncode:
            raise StackError(f"{name} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")

    def _make_databases(self) -> None:
        draft = self.folder / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(0o700)
        if user := self._database_user:
            os.chown(draft, user["user"], user["group"])
        statements = (
            f"ALTER ROLE riemanninfer PASSWORD '{self.passwords['postgres']}'\n"
            "CREATE DATABASE prefect\nCREATE DATABASE mlflow\n"
        )
        initdb = [self._postgres.with_name("initdb"), "-U", "riemanninfer", "-E", "UTF8", "--no-locale", "--no-sync"]
        try:
            self._run("initdb", [*initdb, "--auth-host=scram-sha-256", "--auth-local=reject", draft], **user)
        except (StackError, PermissionError) as error:
            hint = f"\nUnder root it runs as nobody, who must be able to reach {self._postgres} and {self.folder}."
            raise StackError(f"{error}{hint if user else ''}") from None
        self._run("postgres", [self._postgres, "--single", "-D", draft, "postgres"], statements, **user)
        draft.rename(self.folder / "postgres")

    def _launch(self, name: str) -> None:
        if name in self.ports and _listening(self.ports[name]):
            raise StackError(f"Port {self.ports[name]}, for {name}, is in use. Is the stack already running?")
        command, own = self._service(name)
        with self.log(name).open("wb") as log:
            self.processes[name] = subprocess.Popen(
                command, env=self.environment | own, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                process_group=0, **(self._database_user if name == "postgres" else {}),
            )  # fmt: skip

    def _await(self, name: str) -> None:
        deadline = time.monotonic() + _SECONDS_TO_START
        while not self._ready(name):
            if self.processes[name].poll() is not None:
                raise StackError(f"{name} stopped. {self.log(name)} ends:\n{self.log(name).read_text()[-2000:]}")
            if time.monotonic() > deadline:
                raise StackError(f"{name} did not start. See {self.log(name)}.")
            time.sleep(0.2)

    def start(self, *names: str) -> None:
        for name in names:
            self._launch(name)
        for name in names:
            self._await(name)

    def revive(self) -> list[str]:
        """Starts again whatever has stopped, as a container's restart policy would. Returns their names."""
        stopped = [name for name, process in self.processes.items() if process.poll() is not None]
        for name in stopped:
            with suppress(ProcessLookupError):
                os.killpg(self.processes[name].pid, signal.SIGKILL)  # its children may still hold its port
            self.log(name).replace(self.log(f"{name}.before"))
        for wave in _WAVES:
            if names := [name for name in wave if name in stopped]:
                time.sleep(1)
                self.start(*names)
        return stopped

    def stop(self, *names: str) -> None:
        stopping = {name: self.processes.pop(name) for name in names if name in self.processes}
        family: list[psutil.Process] = []
        for name, process in stopping.items():
            with suppress(psutil.NoSuchProcess):
                family += psutil.Process(process.pid).children(recursive=True)
            # On SIGTERM PostgreSQL would wait for its clients to leave.
            process.send_signal(signal.SIGINT if name == "postgres" else signal.SIGTERM)
        asked = time.monotonic()
        for name, process in stopping.items():
            grace = 60 if name in ("postgres", "s3") else 3  # the others hold nothing that could be lost
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, asked + grace - time.monotonic()))
            process.kill()
            process.wait()
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def deploy(self) -> None:
        self._run("prefect deploy", _python("prefect", "--no-prompt deploy --all"), cwd=ROOT)

    def __enter__(self) -> "Stack":
        try:
            if not (self.folder / "postgres").exists():
                self._make_databases()
            for wave in _WAVES:
                self.start(*wave)
            if not self.s3.exists(BUCKET):
                self.s3.mkdir(BUCKET)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop("prefect-worker", *DASK_WORKERS)
        self.stop("prefect", "mlflow", "dask", "s3")
        self.stop("postgres")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("riemann-stack"), help="default: riemann-stack")
    folder = parser.parse_args().folder
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        print("Starting the stack.", flush=True)
        with Stack(folder) as stack:
            exports = (f"export {name}={shlex.quote(value)}\n" for name, value in stack.variables.items())
            _write_private(folder / "env.sh", "".join(exports))
            print(f"Prefect: {stack.url('prefect')}\nMLflow:  {stack.url('mlflow')}\nLogs:    {folder}/logs")
            print(f"In another shell: source {folder}/env.sh\nPress Ctrl-C to stop.", flush=True)
            while True:
                for name in stack.revive():
                    print(f"{name} stopped, and has been started again. See {stack.log(f'{name}.before')}.", flush=True)
                time.sleep(1)
    except KeyboardInterrupt:
        return 0
    except StackError as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    raise SystemExit(main())
