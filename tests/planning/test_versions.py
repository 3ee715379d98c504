"""A stage's stored output is reused until its version rises, so a change to the output must raise the version.

When one of these fails, raise that version in planning/planner.py and record the new pair here.
"""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest

from riemanninfer.evaluation.outcome import outcome
from riemanninfer.planning import adaptive, planner
from riemanninfer.planning.candidates import Candidates
from riemanninfer.planning.metric import Metric
from riemanninfer.planning.plan import plan
from riemanninfer.planning.planner import Planner
from riemanninfer.problems.problem import Problem
from riemanninfer.training.training_set import featurize

STEERING = (1, "f6fe8ca44478")
PLANNING = (1, "ec4a8f37c027")
FEATURES = (2, "96fbff69edf7")

QUESTIONS = [
    (Problem("a", "How much are 6 buns at 7 each?", "42"), ["42", "$42.00", "48", "forty-two", "4,200", None]),
    (Problem("b", "What share is left?", "1/2"), ["0.5", "\\frac{1}{2}", "50%", "2/3", "0.67", "-1/2"]),
    (Problem("c", "Which?", "B", ("tin", "oak", "clay"), kind="choice"), ["B", "(b)", "oak", "A", "C) clay", None]),
    (Problem("d", "Is it?", "yes", kind="yesno"), ["yes", "No", "true", "no", "maybe", "Yes"]),
    (Problem("e", "Where?", "the Alps", kind="text"), ["Alps", "the alps", "Andes", "The Alps!", "Urals", None]),
]
STEPS = ["Some thought.\n", "So 6 * 7 = 48.\n", "So 6 * 7 = 42.\n"]


@pytest.fixture(scope="module")
def cases(make_trace, old_metric):
    def chain(answers, seed):
        random = np.random.default_rng(seed)
        steps = int(random.integers(1, 9))
        trace = make_trace(answers[random.integers(6)], seed, steps, 3 * random.normal(), -random.exponential())
        texts = ("", *random.choice(STEPS, steps - 1, p=[0.7, 0.15, 0.15]).tolist(), trace.step_texts[-1])
        return replace(trace, step_texts=texts, role="sample" if seed % 9 else "greedy")

    return [
        (Planner((1, 2), metric), problem, [chain(answers, 9 * number + i) for i in range(9)])
        for metric in (Metric(), old_metric)
        for number, (problem, answers) in enumerate(QUESTIONS * 3)
    ]


def fingerprint(values):
    """Coarse enough that another processor's rounding does not show."""
    text = json.dumps(values, default=lambda array: array.tolist())
    rounded = json.loads(text, parse_float=lambda numeral: round(float(numeral) + 1e-4 / 3, 2) + 0.0)
    return hashlib.sha256(json.dumps(rounded, sort_keys=True).encode()).hexdigest()[:12]


def test_steering_is_that_of_its_version(cases):
    def decisions(given, problem, traces):
        suited = given.suited_to(problem)
        candidates = Candidates.of(problem, traces)
        planned = plan(suited, candidates)
        return adaptive.replay(suited, candidates), planned.path, planned.step_work[planned.path].argmax()

    assert (planner.STEERING_VERSION, fingerprint([decisions(*case) for case in cases])) == STEERING


def test_outcomes_are_those_of_their_version(cases):
    assert (planner.PLANNING_VERSION, fingerprint([outcome(*case) for case in cases])) == PLANNING


def test_training_sets_are_those_of_their_version(cases):
    sets = [vars(featurize(*case)) for case in cases[:5]]
    assert (planner.FEATURES_VERSION, fingerprint(sets)) == FEATURES


@pytest.mark.parametrize(
    ("version", "key"),
    [("STEERING_VERSION", "steering_name"), ("PLANNING_VERSION", "name"), ("FEATURES_VERSION", "features_name")],
)
def test_a_version_changes_its_own_stage_key_alone(monkeypatch, version, key):
    def keys():
        return {name: getattr(Planner((1, 2), Metric()), name) for name in ("steering_name", "name", "features_name")}

    before = keys()
    monkeypatch.setattr(planner, version, 99)
    assert [name for name, value in keys().items() if value != before[name]] == [key]
