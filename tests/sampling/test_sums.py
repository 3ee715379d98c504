import hashlib
from dataclasses import replace

import pytest

from riemanninfer.engine.model import Model
from riemanninfer.problems.problem import Problem
from riemanninfer.sampling import identity
from riemanninfer.sampling.jobs import trace_records
from riemanninfer.sampling.prompts import conversation
from riemanninfer.sampling.sums import are_corrected
from riemanninfer.sampling.unfinished import Unfinished
from riemanninfer.settings import Settings

PENS = Problem("", "Six boxes hold seven pens each. How many pens are there?")
SETTINGS = Settings(samples=1, max_new_tokens=60, temperature=0.7, layers="1")


@pytest.fixture(scope="module")
def going_on_from(random_network, tokenizer):
    """The trace of a chain that has just written some text."""
    model = Model.borrow(random_network(), tokenizer, "float32")

    def run(text, settings=SETTINGS):
        prompt = model.tokenization.prompt(conversation(PENS, settings), False)
        stream = f"0/{hashlib.sha256(repr(prompt).encode()).hexdigest()}/0"
        unfinished = Unfinished({stream: {"tokens": tokenizer.encode(text), "discarded": 0}})
        ((trace,),) = trace_records(model, [PENS], settings, None, unfinished=lambda _: unfinished)
        return trace

    return run


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("So there are 6 * 7 = 48 pens.\nThen", "So there are 6 * 7 = 42 pens"),
        ("Each box is full of them, you see.\nThat is 6 * 7 = 420.\nThen", "That is 6 * 7 = 42."),
        ("Café prices: $1,200 + $350 = $1,650 in all.\nThen", "Café prices: $1,200 + $350 = $1550 in"),
        ("We have 3 - 10 = 7 and 2 + 2 = 5 here.\nThen", "We have 3 - 10 = -7 and"),
    ],
)
def test_a_chain_goes_on_from_the_right_result(wrong, right, going_on_from):
    corrected = going_on_from(wrong)
    assert right in corrected.text
    as_if_right = going_on_from(corrected.text.partition(right)[0] + right)
    assert corrected.token_ids.tolist() == as_if_right.token_ids.tolist()
    assert corrected.spent > as_if_right.spent


@pytest.mark.parametrize("changes", [{"correct_sums": False}, {"temperature": 0}])
def test_a_chain_can_be_left_as_the_model_wrote_it(changes, going_on_from):
    text = "So there are 6 * 7 = 48 pens.\nThen"
    assert going_on_from(text, SETTINGS.replace(**changes)).text.startswith(text)


def test_a_chain_that_is_cut_off_after_a_wrong_sum_is_corrected_too(going_on_from, tokenizer):
    text = "So 6 * 7 = 48 pens in all"
    trace = going_on_from(text, SETTINGS.replace(max_new_tokens=len(tokenizer.encode(text))))
    assert trace.text.startswith("So 6 * 7 = 42 pens")


@pytest.mark.parametrize("text", ["So 6 * 7 = 42 pens.\nThen", "It takes 2 * 30 = 1 hour.\nThen"])
def test_a_sum_that_holds_is_left(text, going_on_from):
    assert going_on_from(text).text.startswith(text)


@pytest.mark.parametrize(
    ("problem", "changes"),
    [
        (Problem("", "Ann wrote 6 x 7 = 48. By how much is she out?"), {}),
        (Problem("", "Add 17 and 25 in base eight."), {}),
        (Problem("", "Let a*b mean twice a, plus b. What is 3*4?"), {}),
        (replace(PENS, kind="text"), {}),
        (replace(PENS, candidates=("6 * 7 = 48",)), {}),
        (PENS, {"thinking": "on"}),
        (PENS, {"system": "Work modulo 5."}),
    ],
)
def test_sums_are_left_where_they_may_mean_something_else(problem, changes):
    settings = Settings(**changes)
    assert not are_corrected(problem, settings)
    assert identity.content(problem, settings) == identity.content(problem, settings.replace(correct_sums=False))


def test_corrected_chains_are_stored_apart_from_plain_ones():
    assert identity.content(PENS, Settings()) != identity.content(PENS, Settings(correct_sums=False))
