"""Command-line options and config files, both derived from `Settings`."""

import argparse
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from riemanninfer.errors import InputError
from riemanninfer.settings import Settings

_MOST_RUNS = 1000
_IN_CONFIG_ONLY = ("examples",)
# Accepted everywhere, so that one set of options can be passed to any command, but listed only where they matter.
MODEL = ("model", "revision", "precision", "device", "layers")
SAMPLING = (
    "samples",
    "max_new_tokens",
    "temperature",
    "top_p",
    "seed",
    "prompt",
    "system",
    "thinking",
    "answer_type",
    "correct_sums",
    "endpoint",
    "endpoint_model",
)
PLANNING = ("adaptive", "refine", "metric", "without")
DATA = ("limit", "columns", "truncate", "shard_size")
WORKERS = ("workspace", "credentials", "scheduler", "workers")


def add_settings(parser: argparse.ArgumentParser, listed: Iterable[str]) -> None:
    parser.add_argument("--config", metavar="FILE.yaml", help="settings from a file; options given here win")
    parser.add_argument("--json", action="store_true", help="print one JSON object on stdout, and nothing else")
    for name, field in Settings.model_fields.items():
        if name in _IN_CONFIG_ONLY:
            continue
        details: dict[str, Any] = {"metavar": "N" if isinstance(field.default, int | float) else "VALUE"}
        if field.annotation is bool:
            details = {"action": argparse.BooleanOptionalAction}
        for kind in (field.annotation, *get_args(field.annotation)[:1]):
            if get_origin(kind) is Literal and name != "without":
                details = {"metavar": "|".join(get_args(kind))}
        usual = f" (default: {field.default})" if type(field.default) in (str, int, float) else ""
        text = f"{field.description}{usual}" if name in listed else argparse.SUPPRESS
        parser.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=text, **details)


def _read_config(path: str) -> dict[str, Any]:
    import yaml

    try:
        config = yaml.safe_load(Path(path).read_bytes()) or {}
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"--config: cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if not isinstance(config, dict):
        raise InputError(f"--config: {path} must hold `name: value` lines.")
    return _with_underscores(config)


def _with_underscores(config: dict[Any, Any]) -> dict[str, Any]:
    return {str(name).replace("-", "_"): value for name, value in config.items()}


def chosen_settings(arguments: argparse.Namespace) -> tuple[list[dict[str, Any]], list[str]]:
    """The settings given for each run, checked, and the names of those that a `sweep` in the config file varies."""
    config = _read_config(arguments.config) if arguments.config else {}
    given = {name: value for name, value in vars(arguments).items() if name in Settings.model_fields}
    sweep = config.pop("sweep", {})
    if not isinstance(sweep, dict) or not all(isinstance(values, list) and values for values in sweep.values()):
        raise InputError(f"{arguments.config}: `sweep` must give a list of values for each setting.")
    sweep = {name: values for name, values in _with_underscores(sweep).items() if name not in given}
    if sweep and arguments.command != "run":
        raise InputError(f"{arguments.config}: only `run` can sweep.")
    runs: list[dict[str, Any]] = []
    for values in product(*sweep.values()):
        if len(runs) == _MOST_RUNS:
            raise InputError(f"{arguments.config}: a sweep can have at most {_MOST_RUNS} runs.")
        runs.append(config | dict(zip(sweep, values, strict=True)) | given)
        Settings.parse(runs[-1], arguments.config or "Options")
    return runs, list(sweep)
