from dataclasses import replace

import pytest

from riemanninfer.evaluation.outcome import outcome
from riemanninfer.planning import adaptive
from riemanninfer.planning.metric import Metric
from riemanninfer.planning.planner import Planner
from riemanninfer.problems.problem import Problem
from riemanninfer.sampling.jobs import trace_records
from riemanninfer.settings import Settings

PROBLEMS = [
    Problem("a", "A van holds 14 crates of 12 jars. 9 jars break and 30 are sold. How many jars are left?"),
    Problem("b", "Ida walks 3 km a day for 2 weeks, then 5 km a day for 4 days. How far does she walk?"),
]
SETTINGS = Settings(samples=6, max_new_tokens=48, temperature=0.7)
PLANNER = Planner((10, 20), Metric())


def answer(method, planner, problem, traces):
    row = next(row for row in outcome(planner, problem, traces)["answers"] if row["method"] == method)
    return row["answer"], row["tokens"]


@pytest.mark.parametrize("correct_sums", [False, True])
def test_adaptive_rounds_prune_and_spend_what_their_replay_says(correct_sums, small_model, monkeypatch):
    settings = SETTINGS.replace(correct_sums=correct_sums)
    monkeypatch.setattr(adaptive, "MARGIN", 0.1)
    monkeypatch.setattr(adaptive, "UNFITTED_BUDGET", 1e9)
    steering = replace(PLANNER, adaptive=True)
    live = list(trace_records(small_model, PROBLEMS, settings.replace(adaptive=True), steering))
    whole = list(trace_records(small_model, PROBLEMS, settings.replace(greedy=True), PLANNER))
    assert any(trace.ending == "pruned" for traces in live for trace in traces)
    for problem, some, everything in zip(PROBLEMS, live, whole, strict=True):
        assert [trace.role for trace in some] == ["greedy", *["sample"] * 5]
        given, tokens = answer("riemann", steering, problem, some)
        replayed, charged = answer("riemann-adaptive", PLANNER, problem, everything)
        assert given == replayed
        assert tokens <= charged if correct_sums else tokens == charged
        assert tokens == sum(trace.spent for trace in some)
