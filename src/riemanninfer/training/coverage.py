"""Learns how far from a metric's atlas new questions like the training ones lie."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from riemanninfer.geometry.atlas import PARTS, Atlas
from riemanninfer.geometry.atlas_builder import LandmarkSteps, build_atlas
from riemanninfer.planning.coverage import mean_surprise, remoteness
from riemanninfer.planning.metric import TERMS
from riemanninfer.training.regression import FOLDS
from riemanninfer.training.training_set import TrainingSet

_COVERED_SHARE = 0.98  # above the 95% that is promised, since it is an estimate
_POOLED_WEIGHT = 10  # in questions: a group with few borrows the spread of the rest


def landmark_spacing(atlas: Atlas, states: np.ndarray, families: np.ndarray) -> np.ndarray:
    """[landmarks]: how far each, with its `states`, lies from those of other `families`."""
    spacing = np.zeros(len(atlas), np.float32)
    for family in np.unique(families):
        own = families == family
        spacing[own] = atlas.place(states[own], exclude=own).distance
    return spacing


def surprises(chains: TrainingSet) -> pd.DataFrame:
    """By the row of each question's first chain: its `kind`, its `own` mean surprise, and its kind's `usual` one."""
    firsts = np.flatnonzero(chains.chain == 0)
    tokens = chains.tokens - 1
    by_question = (np.split(values, firsts[1:]) for values in (chains.terms[:, TERMS.index("surprise")], tokens))
    frame = pd.DataFrame({"kind": chains.kind[firsts], "own": list(map(mean_surprise, *by_question))}, firsts)
    return frame.assign(usual=frame.groupby("kind")["own"].transform("median"))


def fit_radii(
    landmarks: LandmarkSteps,
    families: np.ndarray,
    folds: np.ndarray,
    questions: Iterable[tuple[str, int, float, np.ndarray]],
    seed: int,
) -> dict[str, float]:
    """For each answer type, the greatest remoteness that is covered.

    `families` and `folds` are the landmarks'. Each of `questions` is a type, a fold, its strangeness and its steps'
    states. A question helps to shape the basis of an atlas that holds its steps, so it is measured on one built without
    its fold.
    """
    atlases = []
    spacings = []
    for fold in range(FOLDS):
        others = LandmarkSteps(*(values[folds != fold] for values in vars(landmarks).values()))
        atlas = build_atlas(others, seed=seed, without=PARTS)
        atlases.append(atlas)
        spacings.append(landmark_spacing(atlas, others.states, families[folds != fold]))
    measured = [
        (kind, np.log(factor * remoteness(atlases[fold].place(states), spacings[fold])))
        for kind, fold, factor, states in questions
        if len(states)
    ]
    frame = pd.DataFrame(measured, columns=["kind", "log"])
    return {str(kind): float(np.exp(log)) for kind, log in covering_limits(frame["log"], frame["kind"]).items()}


def covering_limits(scores: pd.Series, groups: pd.Series) -> pd.Series:
    """For each of the `groups`, in order, the score below which nearly all of its new questions will be."""
    middle = scores.groupby(groups).mean()
    offsets = scores - groups.map(middle)
    squares = np.square(offsets).groupby(groups)
    pooled = max(np.square(offsets).mean(), 1e-12)
    spread = np.sqrt((squares.sum() + _POOLED_WEIGHT * pooled) / (squares.size() + _POOLED_WEIGHT))
    share = min(1, _COVERED_SHARE * (1 + 1 / len(scores)))
    return middle + spread * np.quantile(offsets / groups.map(spread), share, method="inverted_cdf")
