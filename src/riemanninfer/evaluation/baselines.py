"""Published ways to choose among chains. To add one, write a function of the candidates and list it in BASELINES."""

from collections.abc import Callable

import numpy as np
from scipy.special import betainc

from riemanninfer.planning.candidates import Candidates, Pick
from riemanninfer.trace import TOKEN_SCORES, Trace

_BORDA_EXPONENT = 0.5
_DEEPCONF_WINDOW = 16  # 2,048 in its paper, whose chains are a hundred times longer
_DEEPCONF_KEPT = 90
_CONSENSUS = 0.95


def _token_means(candidates: Candidates, score: str) -> np.ndarray:
    values = [trace.token_scores[1:, TOKEN_SCORES.index(score)] for trace in candidates.traces]
    return np.array([scores.mean() if len(scores) else 0.0 for scores in values], float)


def majority(candidates: Candidates) -> Pick:
    return candidates.vote(np.ones(len(candidates.traces)))


def one_sample(candidates: Candidates) -> Pick:
    return Pick(0, candidates.traces[0].spent)


def shortest(candidates: Candidates) -> Pick:
    return candidates.best(-np.array([len(trace.token_ids) for trace in candidates.traces]))


def mean_logprob(candidates: Candidates) -> Pick:
    """Self-consistency's vote weighted by length-normalised probability."""
    return candidates.vote(np.exp(_token_means(candidates, "logprob")))


def self_certainty(candidates: Candidates) -> Pick:
    """A Borda vote on the mean divergence of the model's predictions from uniform."""
    return candidates.vote((1 + _token_means(candidates, "certainty").argsort().argsort()) ** _BORDA_EXPONENT)


def _group_confidences(trace: Trace) -> np.ndarray:
    scores = trace.token_scores[1:, TOKEN_SCORES.index("top_confidence")].astype(float)
    window = min(_DEEPCONF_WINDOW, len(scores))
    return np.convolve(scores, np.full(window, 1 / window), "valid") if window else np.zeros(1)


def deepconf(candidates: Candidates) -> Pick:
    """Offline: drop the chains with the least confident window, and weigh the rest by theirs."""
    lowest = np.array([_group_confidences(trace).min() for trace in candidates.traces])
    return candidates.vote(lowest * (lowest >= np.percentile(lowest, 100 - _DEEPCONF_KEPT)))


def deepconf_online(candidates: Candidates) -> Pick:
    """After a warm-up, stop a chain whose confidence falls below the warm-up's, and stop sampling at consensus."""
    windows = [_group_confidences(trace) for trace in candidates.traces]
    warm_up = max(3, len(candidates.traces) // 4)
    threshold = np.percentile([window.min() for window in windows[:warm_up]], 100 - _DEEPCONF_KEPT)
    weights = np.zeros(len(windows))
    tokens = 0
    for chain, (trace, window) in enumerate(zip(candidates.traces, windows, strict=True)):
        (low,) = np.nonzero(window < threshold)
        stopped = chain >= warm_up and len(low)
        tokens += min(trace.spent, int(low[0]) + _DEEPCONF_WINDOW) if stopped else trace.spent
        weights[chain] = 0 if len(low) else window.min()
        pick = candidates.vote(weights, tokens)
        if chain + 1 >= warm_up and (pick.confidence or 0) >= _CONSENSUS:
            break
    return pick


def _embedding_score(trace: Trace) -> float:
    states = trace.mean(trace.steps.states).astype(float)
    if len(states) < 2 or not states.any():
        return 0.0
    # Each layer against the next, and last of all the first against the final one.
    start = [*range(len(states) - 1), 0]
    end = [*range(1, len(states)), -1]
    squares = np.vecdot(states, states)
    products = np.append(np.vecdot(states[:-1], states[1:]), states[0] @ states[-1])
    moved = np.sqrt(np.maximum(squares[start] + squares[end] - 2 * products, 0))
    cosines = products / np.sqrt(squares[start] * squares[end])
    turned = np.arccos(cosines.clip(-1, 1))
    return float((moved[:-1] / moved[-1] - turned[:-1] / turned[-1]).mean())


def chain_of_embedding(candidates: Candidates) -> Pick:
    """CoE-R: the chain whose mean state moves most, and turns least, from layer to layer."""
    return candidates.best(np.array([_embedding_score(trace) for trace in candidates.traces]))


def adaptive_consistency(candidates: Candidates) -> Pick:
    """Draw chains until, under a Beta posterior, the leading answer is 95% sure to be ahead of the second."""
    for count in range(1, len(candidates.traces) + 1):
        labels = candidates.labels[:count]
        second, first = np.sort(np.bincount(labels[labels >= 0], minlength=2))[-2:]
        if betainc(second + 1, first + 1, 0.5) >= _CONSENSUS:
            break
    return majority(candidates.among(range(count)))


BASELINES: dict[str, Callable[[Candidates], Pick]] = {
    "majority": majority,
    "one-sample": one_sample,
    "shortest": shortest,
    "mean-logprob": mean_logprob,
    "self-certainty": self_certainty,
    "deepconf": deepconf,
    "deepconf-online": deepconf_online,
    "chain-of-embedding": chain_of_embedding,
    "adaptive-consistency": adaptive_consistency,
}
