"""Spending tokens only until the answer is settled: the rules, and their replay on chains that were written in full.

Chains are drawn in rounds, and a round's chains are written together, which takes little longer than writing one.
Every decision rests on the question's earlier rounds and a chain's own finished steps, so it does not depend on what
else is in the batch. A replay is exact, except that a pruned chain is charged for all that its corrected sums
discarded, though some may have come after the pruning.
"""

import numpy as np

from riemanninfer.planning.candidates import Candidates
from riemanninfer.planning.plan import plan
from riemanninfer.planning.planner import Planner
from riemanninfer.trace import Trace

FIRST_ROUND = 3
_GROWTH = 3
# A chain is pruned when its running score is this much above that of the best finished one.
MARGIN = 1.0
# A step is known to have ended once the next has begun, and by then one more token has been drawn.
_OVERRUN = 2
_USUAL_TOKENS = 100
# With no fitted budget and 8 samples, this stops after the first round if two of its chains agree.
UNFITTED_BUDGET = 0.7


def round_ends(samples: int) -> list[int]:
    """How many chains have been drawn by the end of each round."""
    ends = [min(FIRST_ROUND, samples)]
    while ends[-1] < samples:
        ends.append(min(_GROWTH * ends[-1], samples))
    return ends


def effort(spent: np.ndarray, sure: np.ndarray | float, samples: int) -> np.ndarray:
    """How much has been spent on chains [..., drawn] for each unit of the doubt that remains.

    Counting tokens would buy the most right answers, but would starve data with longer chains than were fitted on.
    Counting chains would ignore their cost. This is the geometric mean of the two.
    """
    return np.sqrt(spent.shape[-1] * spent.sum(-1)) / (samples * np.maximum(1 - sure, 1e-9))


def is_settled(planner: Planner, finished: Candidates, spent: list[int], samples: int) -> bool:
    """`spent` has the tokens of every chain drawn so far, pruned or not."""
    pick = plan(planner, finished, len(spent)).pick
    budget = planner.metric.parameters.budget if planner.calibration else None
    limit = budget or UNFITTED_BUDGET * np.sqrt(np.mean(spent))
    return pick.chain is not None and bool(effort(np.array(spent), pick.confidence or 0, samples) >= limit)


def running_score(planner: Planner, trace: Trace) -> np.ndarray:
    """[steps after the question's]: the potential and surprise of the chain so far, as if it had a usual length.

    Sums are not counted, since the chain may yet correct them, and nor is length, since a long chain may be right.
    """
    lengths = trace.step_lengths[1:]
    written = np.cumsum(lengths)
    along = np.cumsum(lengths * planner.potential(trace)[1:, 0]) / written
    surprise = np.log1p(_USUAL_TOKENS * np.cumsum(np.fmax(-trace.token_scores[1:, 0], 0))[written - 1] / written)
    return np.where(planner.is_overlong(written), -np.inf, planner.weights[0] * along + planner.weights[1] * surprise)


def ceiling(planner: Planner, finished: Candidates) -> float:
    """The running score at which a chain is pruned."""
    answered = [trace for trace, label in zip(finished.traces, finished.labels, strict=True) if label >= 0]
    scores = [running_score(planner, trace)[-1] for trace in answered]
    return min((score for score in scores if np.isfinite(score)), default=np.inf) + MARGIN


def _spent_under(planner: Planner, trace: Trace, limit: float) -> int:
    # Nothing is saved by pruning a chain that has ended.
    (over,) = np.nonzero(running_score(planner, trace)[: -1 - trace.closed] > limit)
    if not len(over):
        return trace.spent
    end_tokens = (trace.ending == "finished") + trace.closed
    discarded = max(0, trace.spent - int(trace.step_lengths[1:].sum()) - end_tokens)
    return min(int(trace.step_lengths[1 : over[0] + 2].sum()) + _OVERRUN + discarded, trace.spent)


def replay(planner: Planner, chains: Candidates) -> tuple[list[int], list[int]]:
    """Which of the chains, drawn in this order, would have been finished, and the tokens spent on each one drawn."""
    samples = len(chains.traces)
    first, *later = round_ends(samples)
    kept = list(range(first))
    spent = [trace.spent for trace in chains.traces[:first]]
    for end in later:
        finished = chains.among(kept)
        if is_settled(planner, finished, spent, samples):
            break
        limit = ceiling(planner, finished)
        for chain in range(len(spent), end):
            spent.append(_spent_under(planner, chains.traces[chain], limit))
            if spent[-1] == chains.traces[chain].spent:
                kept.append(chain)
    return kept, spent
