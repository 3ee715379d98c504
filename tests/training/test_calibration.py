import numpy as np
import pytest

from riemanninfer.planning.adaptive import effort
from riemanninfer.training.calibration import fit_budget

SPENT = np.full((200, 8), 50)
SURE = np.linspace(0.1, 0.9, 200)
FACTS = np.tile(SURE[None, :, None], (2, 1, 4))


def going_on(leads):
    """How many questions get a second round. The least sure are the first to."""
    return np.sum(effort(SPENT[:, :3], SURE, 8) <= fit_budget(SPENT, FACTS, None, leads))


def test_it_spends_its_share_of_the_tokens_when_that_matches_the_vote():
    assert (3 * 200 + 5 * going_on(np.zeros((2, 200), int))) / (8 * 200) == pytest.approx(0.44, abs=0.005)


def test_it_spends_more_when_the_share_would_lose_to_the_vote():
    leads = np.zeros((2, 200), int)
    leads[0, 50:100] = -1
    leads[:, 190:] = 1
    assert going_on(leads) == 90


def test_it_spends_nothing_more_on_a_vote_that_more_chains_do_not_catch():
    leads = np.zeros((2, 200), int)
    leads[:, 50:100] = -1
    assert going_on(leads) == going_on(0 * leads)
