"""One function for each command. It takes the parsed arguments and the settings given, and returns what to print."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from riemanninfer import flows
from riemanninfer.progress import watcher
from riemanninfer.settings import Settings
from riemanninfer.tasks.credentials import credentials

Result = dict[str, Any]


def perform(arguments: Namespace, settings: Result) -> Result:
    with credentials(settings.get("credentials")):
        return globals()[f"{arguments.command}_command"](arguments, settings)


def solve_command(arguments: Namespace, settings: Result) -> Result:
    from riemanninfer.solver import Solver

    watcher.get()("thinking", 0, 0)
    return asdict(Solver(**settings).solve(arguments.question, arguments.choice))


def _batch_command(arguments: Namespace, settings: Result) -> Result:
    if arguments.dry_run:
        return flows.dry_run(arguments.command, arguments.data, **settings)
    watcher.get()("starting", 0, 0)
    out = [arguments.out] if arguments.command == "fit" else []
    return getattr(flows, arguments.command)(arguments.data, *out, **settings)


run_command = fit_command = extract_command = _batch_command


def analyze_command(arguments: Namespace, settings: Result) -> Result:
    watcher.get()("starting", 0, 0)
    return flows.analyze(arguments.store, **settings)


def _workspace(settings: Result) -> str:
    from riemanninfer.storage.workspace import existing

    return existing(Settings.parse(settings).workspace)


def report_command(arguments: Namespace, settings: Result) -> Result:
    from riemanninfer.storage import files
    from riemanninfer.storage.results import RunFile

    workspace = _workspace(settings)
    page = RunFile.read(workspace, arguments.run_id).report(workspace)
    files.write(address := f"{workspace}/runs/{arguments.run_id}/report.html", page.encode())
    return {"run_id": arguments.run_id, "report": address}


def ui_command(arguments: Namespace, settings: Result) -> Result:
    from riemanninfer.cli.ui import serve

    serve(_workspace(settings), arguments.mlflow_port, arguments.prefect_port)
    return {}


def list_command(arguments: Namespace, settings: Result) -> Result:
    from riemanninfer.storage.upkeep import contents

    return contents(_workspace(settings))


def verify_command(arguments: Namespace, settings: Result) -> Result:
    from riemanninfer.storage.upkeep import verify

    return verify(_workspace(settings))


def clean_command(arguments: Namespace, settings: Result) -> Result:
    from riemanninfer.storage.upkeep import clean

    return clean(_workspace(settings), arguments.older_than)
