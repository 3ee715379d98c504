"""A question's chains on a metric's atlas: their lengths, and what it says of them."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from riemanninfer.geometry.atlas import PARTS, Atlas, Placement
from riemanninfer.planning.metric import TERMS
from riemanninfer.planning.nodes import Nodes
from riemanninfer.planning.planner import Planner

_FLAT = frozenset({"umap", "metric"})


@lru_cache(maxsize=2)
def _ablated(atlas: Atlas, without: frozenset[str]) -> Atlas:
    return atlas.without(without)


def lengths_on(atlas: Atlas, source: Placement, target: Placement, without: Collection[str]) -> np.ndarray:
    """By Dijkstra on the atlas's graph, or straight if it is to be linear and flat."""
    return atlas.linear_lengths(source, target) if _FLAT.issubset(without) else atlas.lengths(source, target)


def step_lengths(planner: Planner, nodes: Nodes) -> np.ndarray:
    """[n]: of each step, from the one before. They are zero if they have no weight, or there is no atlas."""
    atlas = planner.metric.atlas
    if atlas is None or not planner.weights[TERMS.index("length")]:
        return np.zeros(len(nodes))
    if not _FLAT.issubset(planner.without):
        atlas = _ablated(atlas, planner.without & PARTS)
    placed = nodes.placed(atlas, planner.layer)
    return lengths_on(atlas, placed[nodes.previous], placed, planner.without)


def atlas_work(planner: Planner, nodes: Nodes) -> np.ndarray:
    """[chains], from the manifold alone: less where the chains that passed the same landmarks were right."""
    metric = planner.metric
    assert metric.atlas is not None
    placed = nodes.placed(metric.atlas, planner.layer)
    return -nodes.by_chain(nodes.share * placed.interpolate(metric.arrays["rightness"]))
