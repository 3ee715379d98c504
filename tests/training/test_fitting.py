import pickle
import subprocess
import sys
import weakref
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from riemanninfer.errors import InputError
from riemanninfer.evaluation.outcome import outcome
from riemanninfer.evaluation.scoring import score_methods
from riemanninfer.planning.candidates import Candidates
from riemanninfer.planning.metric import Metric
from riemanninfer.planning.on_atlas import step_lengths
from riemanninfer.planning.planner import Planner
from riemanninfer.problems.problem import Message, Problem
from riemanninfer.solution import solution_of
from riemanninfer.storage.training_set import TrainingFiles, write_training_set
from riemanninfer.training import atlas, fitting
from riemanninfer.training.fitting import fit
from riemanninfer.training.training_set import TrainingSet, featurize

NAMES = dict(model="some/model", revision="abc", data="made-up")
UNFITTED = Planner((0, 1, 2), Metric())


@pytest.fixture(scope="module", autouse=True)
def small_atlases():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(atlas, "LANDMARKS", 190)
        yield


@pytest.fixture(scope="module")
def questions(make_trace):
    def make(numbers, signal=3, answered=lambda number: True, kind="math"):
        """Right chains lean by `signal`. States keep to a few directions, as a model's do."""
        options = ["yes", "no", "no"] if kind == "yesno" else ["7", "1", "2"]
        for number in numbers:
            given = np.random.default_rng(number).choice(options, size=4 + number % 3, p=[0.42, 0.29, 0.29])
            traces = [make_trace(a, 100 * number + i, lean=signal * (a == options[0])) for i, a in enumerate(given)]
            for trace in traces:
                trace.steps.states[..., 6:] = trace.steps.states[..., :6]
            gold = options[0] if answered(number) else None
            yield Problem(str(number), f"Question {number}", gold, kind=kind, group=str(number // 2)), traces

    return make


def parts_of(questions):
    return [featurize(UNFITTED, *question) for question in questions]


def fitted(questions, planner=UNFITTED, **options):
    return fit([TrainingSet.join(parts_of(questions))], planner, NAMES, **options)


def using(found):
    return replace(UNFITTED, metric=Metric.from_bytes(found.metric.to_bytes(), "file"))


def judged(planner, questions):
    outcomes = [outcome(planner, *question) for question in questions]
    rows = [{"id": o["id"], "group": None, **answer} for o in outcomes for answer in o["answers"]]
    return outcomes, score_methods(pd.DataFrame(rows))


@pytest.fixture(scope="module")
def found(questions):
    return fitted(questions(range(120)))


def test_a_real_signal_wins_on_new_questions(found, questions):
    outcomes, scores = judged(using(found), questions(range(500, 580)))
    assert found.metric.parameters.cross_validated["gain_low"] > 0.1
    assert not found.warnings
    assert all(scores[method]["gain_low"] > 0.1 for method in ("riemann", "probe", "atlas"))
    assert scores["riemann"]["calibration_error"] < 0.15
    assert np.mean([o["covered"] for o in outcomes]) >= 0.95
    assert all(o["calibrated"] == o["covered"] for o in outcomes)


def test_noise_shows_no_gain_and_is_penalised_more(found, questions):
    noise = fitted(questions(range(60), signal=0))
    assert noise.metric.parameters.cross_validated["gain_low"] <= 0
    assert noise.penalty > found.penalty
    assert "too little data" in noise.warnings[0]


def test_without_answers_it_learns_from_the_vote_and_claims_nothing(questions):
    blind = fitted(questions(range(200), answered=lambda _: False))
    outcomes, scores = judged(using(blind), questions(range(500, 560)))
    assert scores["riemann"]["gain_low"] > 0
    assert (blind.metric.parameters.cross_validated, blind.metric.parameters.calibration) == ({}, None)
    assert "no gain was measured" in blind.warnings[-1]
    assert not any(o["calibrated"] for o in outcomes)
    assert "probe" not in scores


def test_answers_are_used_where_rows_have_them(questions):
    partly = fitted(questions(range(120), answered=lambda number: number < 40)).metric.parameters
    assert partly.cross_validated["questions"] == 40
    assert partly.cross_validated["gain"] > 0.1
    assert partly.calibrated_kinds == ("math",)


def test_yes_or_no_is_never_learned_from_votes(questions):
    sums = list(questions(range(40)))
    unanswered = list(questions(range(40, 80), -3, lambda _: False, "yesno"))
    with pytest.raises(InputError, match="needs answers for yes/no"):
        fitted(unanswered)
    mixed = fitted(sums + unanswered)
    assert mixed.metric.parameters.kinds == ("math",)
    assert "40 yes/no questions have no answer" in mixed.warnings[-1]
    alone = fitted(sums).metric.arrays["potential"]
    assert np.corrcoef(mixed.metric.arrays["potential"].ravel(), alone.ravel())[0, 1] > 0.99


def test_an_answer_type_that_loses_in_cross_validation_gets_the_unfitted_metric(questions):
    contrary = fitted([*questions(range(150)), *questions(range(150, 190), -3, kind="text")])
    assert contrary.metric.parameters.kinds == ("math",)
    assert "On text questions this metric lost" in contrary.warnings[-1]


def test_parts_are_held_one_at_a_time_and_give_the_same_metric(found, questions, tmp_path):
    parts = parts_of(questions(range(120)))
    addresses = [str(tmp_path / f"{start}.npz") for start in range(0, 120, 20)]
    for number, address in enumerate(addresses):
        write_training_set(address, parts[20 * number : 20 * number + 20])
    stored = TrainingFiles(addresses, kept_bytes=0)
    read = []

    class Watched(Sequence):
        __len__ = stored.__len__

        def __getitem__(self, index):
            assert sum(vectors() is not None for vectors in read) <= 2
            read.append(weakref.ref((part := stored[index]).vectors))
            return part

    streamed = fit(Watched(), UNFITTED, NAMES).metric
    np.testing.assert_allclose(streamed.arrays["potential"], found.metric.arrays["potential"], atol=1e-3)
    np.testing.assert_array_equal(streamed.atlas.landmarks, found.metric.atlas.landmarks)
    assert streamed.parameters.radii == found.metric.parameters.radii


def test_what_is_left_out_gets_no_weight(questions):
    metric = fitted(questions(range(40)), UNFITTED.lacking("potential", "slip", "curvature")).metric
    assert [metric.parameters.weights[term] for term in ("potential", "slip", "climb")] == [0, 0, 0]
    assert metric.parameters.calibration is None
    assert not metric.atlas.curvature.any()


def test_a_kept_potential_gets_a_new_atlas(found, questions):
    renewed = fitted(questions(range(200, 240)), keep=found.metric).metric
    np.testing.assert_array_equal(renewed.arrays["potential"], found.metric.arrays["potential"])
    assert renewed.parameters.weights == found.metric.parameters.weights
    assert len(renewed.arrays["questions"]) == 160
    assert not np.array_equal(renewed.atlas.landmarks, found.metric.atlas.landmarks)


def test_a_question_under_another_prompt_is_not_covered(found, questions):
    ((problem, traces),) = questions([500])
    worded = replace(using(found), wording="{'system': 'Route the ticket.'}")
    refitted = replace(
        found.metric, parameters=found.metric.parameters.model_copy(update={"framings": (worded.framing(problem),)})
    )
    assert solution_of(using(found), problem, traces).calibrated
    assert not solution_of(worded, problem, traces).covered
    assert not solution_of(using(found), replace(problem, history=(Message("system", "Be brief."),)), traces).covered
    assert solution_of(replace(worded, metric=refitted), problem, traces).calibrated


def test_wrong_sums_keep_their_weight_when_the_few_that_were_seen_did_no_harm(questions):
    def with_a_slip(trace):
        return replace(trace, step_texts=("", "So 6 * 7 = 48.\n", *trace.step_texts[2:]))

    seen = [
        (problem, [with_a_slip(t) if number % 9 == 0 and "7" in t.text else t for t in traces])
        for number, (problem, traces) in enumerate(questions(range(60), signal=0))
    ]
    assert fitted(seen).metric.parameters.weights["slip"] >= UNFITTED.metric.parameters.weights["slip"] - 1e-9


def test_text_that_surprises_the_model_is_not_covered(found, questions):
    ((problem, traces),) = questions([500])

    def is_covered(times):
        scaled = [replace(trace, token_scores=times * trace.token_scores) for trace in traces]
        return solution_of(using(found), problem, scaled).covered

    assert [is_covered(times) for times in (0.1, 1, 30)] == [True, True, False]


def test_an_unlike_question_is_not_calibrated_and_unlike_text_gets_the_unfitted_metric(found, make_trace):
    traces = [make_trace("1", 1), make_trace("1", 2), make_trace("7", 3, lean=6)]
    for trace in traces:
        trace.steps.states[:, 1, 6:] = -trace.steps.states[:, 1, :6]
        trace.steps.states[:, 2, 6:] = trace.steps.states[:, 2, :6]
    own = solution_of(using(found), Problem("", "Wie viele?"), traces)
    given = solution_of(using(found), Problem("", "Wie viele?", candidates=("a", "b", "c")), traces)
    served = solution_of(replace(using(found), foreign_text=True), Problem("", "Wie viele?"), traces)
    assert [(s.answer, s.covered, s.calibrated) for s in (own, given, served)] == [(a, False, False) for a in "711"]


def test_the_potential_does_not_judge_chains_far_longer_than_it_has_seen(found, make_trace):
    traces = [make_trace("1", lean=3), *(make_trace("7", seed, steps=160) for seed in (1, 2, 3))]
    solution = solution_of(using(found), Problem("", "How many?"), traces)
    assert (solution.answer, solution.calibrated) == ("7", False)


def test_lengths_follow_the_atlas(found, questions):
    weights = found.metric.parameters.model_copy(update={"weights": {"length": 1.0}})
    planner = replace(UNFITTED, metric=Metric(weights, found.metric.arrays))
    ((problem, traces),) = questions([900])
    nodes = Candidates.of(problem, traces).nodes
    placed = found.metric.atlas.place(nodes.states(1))
    along = step_lengths(planner, nodes)
    np.testing.assert_allclose(along, found.metric.atlas.lengths(placed[nodes.previous], placed))
    assert not np.allclose(along, step_lengths(planner.lacking("umap", "metric"), nodes))


def test_answering_imports_no_umap(found, questions):
    script = (
        "import pickle, sys; from riemanninfer.solution import solution_of;"
        "assert solution_of(*pickle.load(sys.stdin.buffer)).covered is not None;"
        "assert not {'umap', 'ripser', 'sklearn', 'numba'} & sys.modules.keys()"
    )
    subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps((using(found), *next(questions([900])))), check=True
    )


def test_a_source_that_is_usually_right_is_trusted_only_among_its_own_rivals(make_trace):
    def question(number):
        answers = ("1", "1", "7") if number % 8 else ("7", "1", "2")
        traces = [make_trace(answer, 100 * number + i) for i, answer in enumerate(answers)]
        return Problem(str(number), f"Question {number}", "7", candidates=answers), traces

    trusting = using(fitted(map(question, range(40)), by_source=True))
    problem, traces = question(101)
    assert not fitted(map(question, range(40))).metric.parameters.sources
    assert solution_of(trusting, problem, traces).answer == "7"
    assert solution_of(trusting, replace(problem, candidates=()), traces).answer == "1"


def test_a_family_stays_in_one_fold(found):
    assert (found.folds[::2] == found.folds[1::2]).all()
    assert len(set(found.folds)) == fitting.FOLDS


def test_too_few_questions_are_refused(questions):
    with pytest.raises(InputError, match="both right and wrong chains"):
        fitted(questions(range(4)))


def test_another_type_of_answer_gets_the_unfitted_metric(found):
    other = Problem("a", "Is it?", kind="yesno")
    assert using(found).suited_to(Problem("a", "How many?")).metric.fitted
    assert not using(found).suited_to(other).metric.fitted
    assert "answer type of 1 of these" in using(found).notices([other])[0]


def test_overlap_with_the_fitted_questions_is_noticed(found):
    assert "1 of these" in using(found).notices([Problem("a", " question  3"), Problem("b", "Another")])[0]
    assert not using(found).notices([Problem("b", "Another")])
