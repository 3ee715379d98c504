import json

import numpy as np
import pytest

from riemanninfer.planning.metric import Metric
from riemanninfer.planning.planner import Planner
from riemanninfer.problems.problem import Problem
from riemanninfer.sampling.jobs import trace_records
from riemanninfer.sampling.unfinished import Unfinished
from riemanninfer.settings import Settings

PROBLEM = Problem("", "A shelf holds 38 books and 17 are lent. Then 26 arrive. How many are there?")


@pytest.mark.parametrize("steering", [{}, {"adaptive": True, "refine": 1}], ids=["plain", "steered"])
def test_chains_go_on_from_any_moment_as_they_would_have(steering, small_model):
    settings = Settings(samples=5, max_new_tokens=36, temperature=0.9, layers="20", **steering)
    planner = Planner((20,), Metric(), adaptive=settings.adaptive)

    def run(unfinished):
        moments = []
        (traces,) = trace_records(
            small_model, [PROBLEM], settings, planner,
            on_pass=lambda *_: moments.append(json.dumps(unfinished.written())), unfinished=lambda _: unfinished,
        )  # fmt: skip
        return traces, moments

    whole, moments = run(Unfinished())
    for reached in (len(moments) // 2, len(moments) - 3):
        resumed, passes = run(Unfinished(json.loads(moments[reached])))
        assert len(passes) < len(moments) - reached // 2
        for trace, other in zip(resumed, whole, strict=True):
            assert (trace.step_texts, trace.ending, trace.spent) == (other.step_texts, other.ending, other.spent)
            np.testing.assert_allclose(trace.steps.states, other.steps.states, rtol=1e-3, atol=1e-2)
            np.testing.assert_allclose(trace.token_scores, other.token_scores, atol=1e-3)
