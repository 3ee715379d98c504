"""What the accuracy benchmarks share: which questions to use, their stored chains, and tables of gains."""

import argparse
from itertools import islice
from pathlib import Path

import pandas as pd

from riemanninfer import flows
from riemanninfer.engine.checkpoint import find_checkpoint
from riemanninfer.evaluation.scoring import score_methods
from riemanninfer.planning.metric import Metric
from riemanninfer.planning.planner import Planner, choose_metric
from riemanninfer.problems.reading import read_problems
from riemanninfer.settings import DEFAULT_MODEL, Settings
from riemanninfer.storage.index import Index
from riemanninfer.storage.shard import Shard
from riemanninfer.training.fitting import fit
from riemanninfer.training.training_set import TrainingSet, featurize

SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# How many of each split's first questions two cores can afford. Any other model gets the small model's, times --scale.
SIZES = {
    SMALL_MODEL: {
        "fit": {"svamp": 482, "gsm8k": 550, "math": 30, "arc": 200, "commonsenseqa": 200, "strategyqa": 120},
        "test": {"svamp": 320, "gsm8k": 200, "arc": 170, "commonsenseqa": 120, "strategyqa": 100},
    },
    "allenai/OLMo-2-0425-1B-Instruct": {
        "fit": {"svamp": 200, "gsm8k": 200, "arc": 45, "commonsenseqa": 45, "strategyqa": 35},
        "test": {"svamp": 100, "gsm8k": 80, "arc": 40, "commonsenseqa": 40, "strategyqa": 30},
    },
    DEFAULT_MODEL: {
        "fit": {"svamp": 40, "gsm8k": 70, "math": 20, "arc": 30, "commonsenseqa": 30, "strategyqa": 30},
        "test": {"svamp": 40, "gsm8k": 70, "arc": 25, "commonsenseqa": 25, "strategyqa": 20},
    },
}


def parser(description):
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("splits", type=Path, help="the folder that splits.py wrote")
    options.add_argument("--model", default=SMALL_MODEL)
    options.add_argument("--precision", default="int8")
    options.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of questions")
    options.add_argument("--workspace", type=Path, default=Path("riemann-workspace"))
    options.add_argument("--store", action="append", help="take chains from this store, by id, instead of sampling")
    return options


class Bench:
    def __init__(self, options):
        self.options = options
        self.settings = {"model": options.model, "precision": options.precision, "workspace": str(options.workspace)}
        self.settings["max_new_tokens"] = 256
        self.sizes = SIZES.get(options.model, SIZES[SMALL_MODEL])
        self.checkpoint = find_checkpoint(options.model)
        self.folder = options.workspace / "benchmark" / Path(options.model).name
        self.folder.mkdir(parents=True, exist_ok=True)

    def planner(self, metric=None):
        """By default with the shipped metric."""
        return Planner.of(self.checkpoint, Settings(), metric or choose_metric(self.checkpoint, Settings(), None))

    def data(self, side, sizes=None, skipped=0):
        """One file with the first questions of several splits, after the `skipped` of each."""
        sizes = sizes or self.sizes[side]
        path = self.folder / f"{'+'.join(sizes)}-{side}.jsonl"
        with path.open("w") as joined:
            for name, size in sizes.items():
                with (self.options.splits / f"{name}-{side}.jsonl").open() as split:
                    joined.writelines(islice(split, skipped, skipped + round(size * self.options.scale)))
        return str(path)

    def questions(self, data, **settings):
        """Each question of a file with its chains, which are sampled if the workspace lacks them."""
        problems = {problem.id: problem for problem in read_problems(data)}
        for store in self.options.store or [flows.run(data, **self.settings | settings)["store"]]:
            for span in Index.read(store).spans():
                if wanted := {slot: name for slot, name in zip(span.slots, span.ids, strict=True) if name in problems}:
                    traces = Shard(span.shard).traces(list(wanted))
                    yield from zip(map(problems.pop, wanted.values()), traces, strict=True)
        assert not problems, f"No store holds the chains of {len(problems)} questions in {data}"

    def features(self, questions):
        planner = self.planner(Metric())
        features = (featurize(planner, problem, traces) for problem, traces in questions)
        return [TrainingSet.join(part) for part in iter(lambda: list(islice(features, 32)), [])]

    def fit(self, questions, data, **options):
        names = {"model": self.checkpoint.name, "revision": self.checkpoint.revision, "data": data}
        found = fit(self.features(questions), self.planner(Metric()), names, **options)
        parameters = found.metric.parameters
        print(f"Fitted on {data}: {parameters.cross_validated}, {parameters.weights}", *found.warnings, sep="\n")
        return found.metric


def row(problem, method, candidates, pick):
    correct = pick.chain is not None and bool(candidates.correct[pick.chain])
    facts = {"correct": correct, "tokens": pick.tokens, "confidence": pick.confidence}
    return {"id": problem.id, "group": problem.group, "method": method, **facts}


def accuracy_and_gain(scores):
    if "gain_low" not in scores:
        return f"{100 * scores['accuracy']:.1f}"
    gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * scores[f"gain{end}"] for end in ("", "_low", "_high")))
    return f"{100 * scores['accuracy']:.1f}, {gain}"


def table(title, rows, against="majority", show=accuracy_and_gain):
    """A column for each data set, and one for all of them."""
    results = pd.DataFrame(rows)
    sets = dict(list(results.groupby(results["id"].str.partition("-")[0], sort=False))) | {"all": results}
    columns = {
        f"{name} ({rows['id'].nunique()})": {method: show(s) for method, s in score_methods(rows, against).items()}
        for name, rows in sets.items()
    }
    print(f"\n{title}\n{pd.DataFrame(columns).to_csv(sep='|')}", flush=True)
