"""Whether a question and its chains are like those that a metric was fitted on."""

import numpy as np

from riemanninfer.geometry.atlas import Placement
from riemanninfer.planning.nodes import Nodes
from riemanninfer.planning.planner import Planner
from riemanninfer.planning.subject import is_on_subject
from riemanninfer.problems.problem import Problem

_LEAST_RESIDUAL = 0.1  # a narrow model's states all lie in the basis, and their residual is only rounding
_RESIDUAL_EXPONENT = 1 / 3  # the residual varies about three times as much as the distance, among like questions
_SURPRISE_EXPONENT = 0.4  # and the surprise about two and a half times as much as both together


def remoteness(placed: Placement, spacing: np.ndarray) -> float:
    """How far a question's steps lie from the atlas on which they are `placed`.

    Another model's text lies between the landmarks. Another language or subject lies off the atlas's basis altogether.
    Some places are mapped closely and some thinly, so both distances are set against the `spacing` of the place.
    """
    usual = max(placed.interpolate(spacing).mean(), 1e-6)
    residual = max(placed.residual.mean() / usual, _LEAST_RESIDUAL)
    return float(max(placed.distance.mean(), 1e-6) / usual * residual**_RESIDUAL_EXPONENT)


def mean_surprise(surprise: np.ndarray, tokens: np.ndarray) -> float:
    """Nats a token, from the `surprise` term and the `tokens` of each of a question's chains."""
    return float(np.expm1(surprise).sum() / max(1, tokens.sum()))


def strangeness(surprise: float, usual: float) -> float:
    """A factor for the remoteness of text that the model found hard to foretell. Easy text is not brought nearer."""
    return max(1, surprise / max(usual, 1e-6)) ** _SURPRISE_EXPONENT


def is_covered(planner: Planner, nodes: Nodes, problem: Problem) -> bool | None:
    """None if the metric has no atlas to tell by."""
    metric = planner.metric
    if metric.atlas is None:
        return None
    radius = metric.parameters.radii.get(problem.kind)
    # A confidence that was measured under one prompt says nothing of another, however alike the steps look.
    if radius is None or planner.framing(problem) not in metric.parameters.framings:
        return False
    tokens = np.array([trace.step_lengths[1:].sum() for trace in nodes.traces])
    if not tokens.any() or planner.is_overlong(tokens).mean() > 0.5:
        return False
    if not is_on_subject(metric.arrays, problem, nodes.states(planner.layer)[0]):
        return False
    surprise = mean_surprise(nodes.by_chain(nodes.surprise), tokens)
    factor = strangeness(surprise, metric.parameters.usual_surprise.get(problem.kind, np.inf))
    placed = nodes.placed(metric.atlas, planner.layer)
    return factor * remoteness(placed[1:], metric.arrays["spacing"]) <= radius
