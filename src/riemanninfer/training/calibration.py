"""Learns the confidence, and the budget at which adaptive sampling stops."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from riemanninfer.planning.adaptive import effort, round_ends
from riemanninfer.planning.confidence import confidence, evidence, weights_of
from riemanninfer.training.questions import Questions

# Of the tokens of a full run. Prompts cost the same either way, so half the time needs less than half the tokens.
_ADAPTIVE_SHARE = 0.44
_LEAST_LATER_SHARE = 0.1  # of the later rounds' tokens, for when the first round alone is more than that


def votes_by_round(questions: Questions, work: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The evidence [rounds, questions, 4] and whether it won [rounds, questions], wherever sampling might stop."""
    facts = []
    wins = []
    for count in round_ends(work.shape[1]):
        first = questions[:, :count]
        weights = weights_of(work[:, :count], first.labels)
        facts.append(evidence(first.labels, weights, heights[:, :count], first.present.sum(1)))
        wins.append(first.wins(weights))
    return np.array(facts), np.array(wins)


def fit_calibration(facts: np.ndarray, wins: np.ndarray) -> tuple[float, ...] | None:
    if wins.all() or not wins.any():
        return None
    model = LogisticRegression().fit(facts.reshape(wins.size, -1), wins.ravel())
    return (*model.coef_[0].tolist(), float(model.intercept_[0]))


def fit_budget(
    spent: np.ndarray, facts: np.ndarray, calibration: tuple[float, ...] | None, leads: np.ndarray
) -> float | None:
    """The largest at which adaptive sampling, before any pruning, keeps to its share of the `spent` tokens.

    It is raised if that would lose to the vote of all chains. `leads` [rounds, questions] is 1 where stopping then is
    right and the vote wrong, -1 where it is the other way round, and otherwise 0.
    """
    samples = spent.shape[1]
    ends = round_ends(samples)
    if len(ends) == 1:
        return None
    sure = confidence(facts, calibration)
    efforts = np.array([effort(spent[:, :end], at, samples) for end, at in zip(ends[:-1], sure[:-1], strict=True)])
    # A later round is drawn if the budget is above every effort before it.
    thresholds = np.maximum.accumulate(efforts).ravel()
    costs = np.add.reduceat(spent, ends[:-1], axis=1).T.ravel()
    order = np.argsort(thresholds)
    spare = max(_ADAPTIVE_SHARE * spent.sum() - spent[:, : ends[0]].sum(), _LEAST_LATER_SHARE * costs.sum())
    affordable = np.flatnonzero(np.cumsum(costs[order]) <= spare).max(initial=0)
    lead = leads[0].sum() + np.cumsum(np.diff(leads, axis=0).ravel()[order])
    sufficient = np.flatnonzero(lead >= min(0, lead[-1]))
    return float(thresholds[order][sufficient[sufficient >= affordable][0]])
