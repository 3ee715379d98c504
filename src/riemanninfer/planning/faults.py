"""What is plain to see in a chain's text, and hard to see in its states."""

import re

import numpy as np

from riemanninfer.engine.steps import MAX_STEP_TOKENS
from riemanninfer.problems.arithmetic import has_slip
from riemanninfer.trace import Trace

FAULTS = ("slip", "neglect")
_NUMERAL = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


def _numbers(text: str) -> set[float]:
    return {float(numeral.replace(",", "")) for numeral in _NUMERAL.findall(text)}


def step_faults(question: str, trace: Trace) -> np.ndarray:
    """[steps, FAULTS] for the steps after the question's.

    The first step with a wrong sum has a slip of 1. The last has the share of the question's numbers never mentioned.
    """
    faults = np.zeros((len(trace.step_lengths) - 1, len(FAULTS)))
    # A step that was cut for its length may end inside a sum, and the next one begin inside it.
    whole = trace.step_lengths < MAX_STEP_TOKENS
    slips = (step for step, text in enumerate(trace.step_texts[1:]) if whole[step : step + 2].all() and has_slip(text))
    if (first := next(slips, None)) is not None:
        faults[first, 0] = 1
    if given := _numbers(question):
        faults[-1:, 1] = len(given - _numbers(trace.text)) / len(given)
    return faults
