import numpy as np
import pytest

from riemanninfer.planning.metric import Metric
from riemanninfer.planning.planner import Planner
from riemanninfer.planning.subject import is_on_subject
from riemanninfer.problems.problem import Problem
from riemanninfer.training.subject import fit_subjects
from riemanninfer.training.training_set import TrainingSet, featurize

SCIENCE = "rock heat water cell plant orbit light mass acid wave soil salt root gas moon wire"
HOME = "kitchen garden shelf spoon chair towel lamp door bread cup coat bed sink rug key soap"
TICKETS = "invoice refund login parcel crash card order password courier bill app email plan fee bug box"
DIRECTIONS = dict(zip((SCIENCE, HOME, TICKETS), np.eye(12).reshape(3, 4, 12), strict=True))


def question(number, topic, options):
    random = np.random.default_rng(number)
    words = random.choice(topic.split(), 6 + options).tolist()
    state = random.normal(3, 1, 4) @ DIRECTIONS[topic] + 0.1 * random.normal(size=12)
    return Problem(str(number), " ".join(words[:6]), choices=tuple(words[6:]), kind="choice", group=str(number)), state


@pytest.fixture(scope="module")
def fitted(make_trace):
    def fit(questions, together=1000):
        sets = []
        for problem, state in questions:
            traces = [make_trace("A", seed) for seed in range(2)]
            for trace in traces:
                trace.steps.states[0] = state
            sets.append(featurize(Planner((0, 1, 2), Metric()), problem, traces))
        parts = [TrainingSet.join(sets[start : start + together]) for start in range(0, len(sets), together)]
        return fit_subjects(parts, TrainingSet.join([part.without_features() for part in parts]), seed=0)

    return fit


def covered(arrays, topic, options):
    return np.mean([is_on_subject(arrays, *question(number, topic, options)) for number in range(1000, 1100)])


def test_a_question_is_covered_only_on_the_subject_of_those_with_as_many_options(fitted):
    questions = [question(n, *((SCIENCE, 4) if n % 2 else (HOME, 5))) for n in range(120)] + [question(200, HOME, 3)]
    arrays = fitted(questions, together=17)
    assert min(covered(arrays, SCIENCE, 4), covered(arrays, HOME, 5)) >= 0.95
    assert [covered(arrays, TICKETS, options) for options in (2, 3, 4, 5)] == [0, 0, 0, 0]
    assert covered(arrays, HOME, 4) == 0
    whole = fitted(questions)
    assert all(np.array_equal(whole[name], array) for name, array in arrays.items())


def test_questions_with_all_numbers_of_options_share_one_subject(fitted):
    arrays = fitted([question(n, TICKETS, 2 + n % 6) for n in range(90)])
    assert covered(arrays, TICKETS, 4) >= 0.95
    assert covered(arrays, SCIENCE, 4) == 0


def test_open_questions_have_no_subject(fitted):
    sums = [(Problem(str(n), f"What is {n} + 2?"), np.ones(12)) for n in range(30)]
    assert fitted(sums) == {}
    assert is_on_subject(fitted([*sums, *(question(n, HOME, 4) for n in range(30))]), *sums[0])
