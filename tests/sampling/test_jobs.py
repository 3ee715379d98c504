import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from riemanninfer import InputError, Solver
from riemanninfer.engine.model import Model
from riemanninfer.evaluation.outcome import outcome
from riemanninfer.planning.metric import Metric
from riemanninfer.planning.planner import Planner
from riemanninfer.problems.closing import CLOSING
from riemanninfer.problems.problem import Problem, Text
from riemanninfer.problems.reading import read_problems
from riemanninfer.sampling.jobs import trace_records
from riemanninfer.settings import Settings

PROBLEMS = list(read_problems(str(Path(__file__).parents[2] / "examples/problems.jsonl")))
SETTINGS = Settings(samples=5, max_new_tokens=64, temperature=0.7, layers="10,20")
PLANNER = Planner((10, 20), Metric())


def traced(model, records, planner=PLANNER, **changes):
    return list(trace_records(model, records, SETTINGS.replace(**changes), planner))


def answer(method, planner, problem, traces):
    row = next(row for row in outcome(planner, problem, traces)["answers"] if row["method"] == method)
    return row["answer"], row["tokens"]


def test_refinement_keeps_a_prefix_and_pays_only_for_the_rest(small_model):
    for traces in traced(small_model, PROBLEMS[:3], samples=2, refine=2, correct_sums=False):
        assert [trace.role for trace in traces] == ["sample", "sample", "refined", "refined"]
        refined = traces[2]
        end_tokens = (refined.ending == "finished") + refined.closed  # paid for, and not stored
        boundaries = [
            int(end)
            for parent in traces[:2]
            for end in parent.step_lengths.cumsum()
            if np.array_equal(parent.token_ids[:end], refined.token_ids[:end])
        ]
        assert any(0 <= refined.spent - (len(refined.token_ids) - end) <= end_tokens for end in boundaries)


def test_a_chain_that_is_cut_off_is_asked_for_its_answer(small_model):
    ((trace,),) = traced(small_model, PROBLEMS[:1], samples=1, max_new_tokens=4)
    assert (trace.ending, trace.closed) == ("cut", True)
    assert trace.step_texts[-1].startswith(CLOSING)
    assert np.isfinite(trace.token_scores[1:]).all()


def test_candidates_are_read_instead_of_sampled(small_model):
    candidates = ("7 + 5 = 12. The answer is 12.", "", "Stop <|im_end|> The answer is 3.")
    (traces,) = traced(small_model, [replace(PROBLEMS[0], candidates=candidates)])
    assert tuple(trace.text for trace in traces) == candidates
    assert small_model.end_tokens.isdisjoint(traces[2].token_ids.tolist())


def test_a_record_that_is_too_long_fails_alone_or_is_cut_on_request(random_network, tokenizer):
    model = Model.borrow(random_network(), tokenizer, "float32")
    texts = [Text("a", "word " * 2000), Text("b", "A short one.")]
    refused, (short,) = traced(model, texts, layers="1")
    (cut,), _ = traced(model, texts, layers="1", truncate=True)
    assert "context holds 1024" in str(refused)
    assert (short.ending, cut.ending, len(cut.tokens.states)) == ("finished", "cut", 1024)


def test_int8_is_faithful_to_a_trained_model(small_model, small_model_name):
    network = AutoModelForCausalLM.from_pretrained(small_model_name, dtype=torch.float32)
    problem = Problem("", "Describe these.", candidates=(" ".join(problem.question for problem in PROBLEMS),))
    exact = Model.borrow(network, small_model.tokenizer, "float32")
    rough, true = (traced(model, [problem])[0][0].token_scores[1:, 0] for model in (small_model, exact))
    assert np.abs(rough - true).mean() < 0.06


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="it needs AVX2")
def test_int8_is_as_faithful_on_a_processor_without_vnni():
    haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c"}
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_int8_is_faithful_to_a_trained_model"]
    done = subprocess.run(command, env=os.environ | haswell, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


def test_a_solver_takes_a_model_in_memory(small_model_name, tokenizer):
    solver = Solver(AutoModelForCausalLM.from_pretrained(small_model_name), tokenizer, samples=3, max_new_tokens=40)
    first, _ = solver.solve_all([problem.question for problem in PROBLEMS[:2]])
    chosen = solver.solve("What is 2 + 2?", candidates=["The answer is 4.", "It is 4.", "The answer is 5."])
    assert first.answer == solver.solve(PROBLEMS[0].question).answer
    assert first.steps and 0 < first.confidence < 1
    assert (chosen.answer, [other for other, _ in chosen.runners_up]) == ("4", ["5"])
    with pytest.raises(InputError, match="empty"):
        solver.solve(" ")


def test_a_question_gets_the_same_chains_alone_as_in_company(small_model):
    (alone,), among = traced(small_model, PROBLEMS[2:3]), traced(small_model, PROBLEMS)[2]
    for trace, other in zip(alone, among, strict=True):
        assert trace.text == other.text
        np.testing.assert_array_equal(trace.steps.states, other.steps.states)


def test_an_endpoint_writes_and_the_local_model_reads(small_model, endpoint):
    (traces,) = traced(small_model, PROBLEMS[:1], samples=2, endpoint=endpoint, endpoint_model="served")
    assert [trace.ending for trace in traces] == ["finished", "finished"]
    assert answer("riemann", PLANNER, PROBLEMS[0], traces) == ("12", 30)
