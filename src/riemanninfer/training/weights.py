"""Learns how much each term of work weighs, and how far to trust each source of candidates."""

import numpy as np
from scipy.optimize import minimize

from riemanninfer.planning.candidates import tally
from riemanninfer.planning.confidence import weights_of
from riemanninfer.planning.metric import TERMS
from riemanninfer.planning.work import length_limit
from riemanninfer.training.questions import Questions

# By term. The weak ones need clear evidence to move from their unfitted weights.
_SHRINKAGE = np.array([0.5, 10, 10, 10, 3, 3])
_MOST_QUESTIONS = 5000  # plenty for six weights


def chain_work(terms: np.ndarray, weights: np.ndarray, questions: Questions) -> np.ndarray:
    """[questions, chains], from `terms` [questions, chains, TERMS] and `weights` that broadcast to them."""
    work = terms * weights
    return (work * length_limit(work, questions.labels >= 0)).sum(-1)


def fit_sources(correct: np.ndarray) -> np.ndarray:
    """[chains]: the log odds against each position's being right, less the best one's."""
    odds = np.log((1 + (~correct).sum(0)) / (1 + correct.sum(0)))
    return odds - odds.min()


def fit_weights(
    terms: np.ndarray, sources: np.ndarray, questions: Questions, prior: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """Weights [TERMS] under which right answers gather the most weight, drawn towards `prior`.

    Only the `allowed` terms get any. With no contested question, they keep their prior weights.
    """
    (contested,) = np.nonzero(questions.contested)
    if not len(contested):
        return prior * allowed
    chosen = np.random.default_rng(0).permutation(contested)[:_MOST_QUESTIONS]
    terms = terms[chosen]
    questions = questions[chosen]
    votes = np.maximum(questions.votes, 1)
    unit = np.maximum(np.sqrt(terms.var(1).mean(0)), 1e-6)

    def loss(values: np.ndarray) -> float:
        work = chain_work(terms, values[1:] / unit, questions) + sources
        # The exponent cannot change which answer wins. It lets the weights serve the choice, not its sharpness.
        support = tally(questions.labels, weights_of(work, questions.labels))
        chances = np.maximum(support, 1e-30) ** values[0] / votes
        likelihood = np.log((chances * questions.correct).sum(1) / chances.sum(1)).sum()
        return _SHRINKAGE @ np.square(values[1:] - unit * prior) - likelihood

    start = unit * prior * allowed
    # Corrected chains have too few wrong sums to learn from, and greedy or given ones still have them.
    least = np.where(np.array(TERMS) == "slip", start, 0)
    bounds = [(0.2, 4), *zip(least, 8 * allowed, strict=True)]
    return minimize(loss, [1, *start], bounds=bounds).x[1:] / unit
