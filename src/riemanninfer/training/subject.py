"""Learns what the training questions with fixed answers are about, for each answer type and number of options."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from riemanninfer.geometry.atlas import directions, standard_units
from riemanninfer.planning.subject import ANY_OPTIONS, KINDS, Subject, word_directions
from riemanninfer.training.coverage import covering_limits
from riemanninfer.training.regression import FOLDS
from riemanninfer.training.training_set import TrainingSet

_RANK = 48
_STATE_RIDGE = 0.1
_WORD_RIDGE = 1.0
_MOST_QUESTIONS = 600
_FEWEST_QUESTIONS = 20
_RARE_SHARE = 0.02  # of an answer type's questions may go uncovered for their unusual number of options
_LEAST_SPREAD = 1e-3


def _axes(units: np.ndarray, ridge: float) -> np.ndarray:
    _, sizes, axes = np.linalg.svd(units, full_matrices=False)
    shortened = axes * (sizes / np.sqrt(sizes**2 + ridge))[:, None]
    return shortened[:_RANK].astype(np.float16)


def _subject(states: np.ndarray, words: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Subject:
    state_axes = _axes(directions(states, centre, scale), _STATE_RIDGE)
    return Subject(centre, scale, state_axes, _axes(word_directions(words), _WORD_RIDGE), np.ones(2), np.array(np.inf))


def _chosen(chains: TrainingSet, seed: int) -> pd.DataFrame:
    """The `kind`, `options` and `family` of the questions to learn from, by their numbers."""
    frame = pd.DataFrame({name: vars(chains)[name][chains.chain == 0] for name in ("kind", "options", "family")})
    frame = frame[frame["kind"].isin(KINDS)]
    is_rare = frame.groupby(["kind", "options"])["family"].transform("size") < _FEWEST_QUESTIONS
    is_varied = is_rare.groupby(frame["kind"]).transform("mean") > _RARE_SHARE
    frame = frame.assign(options=frame["options"].mask(is_varied, ANY_OPTIONS))[is_varied | ~is_rare]
    frame = frame.sample(frac=1, random_state=seed % 2**32).groupby(["kind", "options"]).head(_MOST_QUESTIONS)
    return frame[frame.groupby(["kind", "options"])["family"].transform("nunique") >= FOLDS].sort_index()


def _features(parts: Sequence[TrainingSet], numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states and words of the questions with these rising numbers."""
    states = []
    words = []
    start = 0
    for part in parts:
        here = numbers[(numbers >= start) & (numbers < start + len(part.words))] - start
        own_steps = part.first_steps[part.chain == 0]
        states.append(part.step_states[own_steps[here]])
        words.append(part.words[here])
        start += len(part.words)
    return np.concatenate(states), np.concatenate(words)


def fit_subjects(parts: Sequence[TrainingSet], chains: TrainingSet, seed: int) -> dict[str, np.ndarray]:
    """A metric's arrays. Each question is measured against axes that were found without its family."""
    questions = _chosen(chains, seed)
    if questions.empty:
        return {}
    states, words = _features(parts, questions.index.to_numpy())
    units = standard_units(states)
    subjects: dict[tuple[str, int], Subject] = {}
    scores = np.zeros(len(questions))
    numbers = np.zeros(len(questions), int)
    for form, rows in questions.groupby(["kind", "options"]).indices.items():
        numbers[rows] = len(subjects)
        residuals = np.zeros((len(rows), 2))
        for train, test in GroupKFold(FOLDS).split(rows, groups=questions["family"].iloc[rows]):
            others = _subject(states[rows[train]], words[rows[train]], *units)
            residuals[test] = others.residuals(states[rows[test]], words[rows[test]])
        weights = 1 / np.maximum(residuals.std(0), _LEAST_SPREAD)
        subjects[form] = replace(_subject(states[rows], words[rows], *units), weights=weights)
        scores[rows] = residuals @ weights
    limits = covering_limits(pd.Series(scores), pd.Series(numbers))
    arrays: dict[str, np.ndarray] = {}
    for (form, subject), limit in zip(subjects.items(), limits, strict=True):
        arrays |= replace(subject, radius=np.array(limit)).to_arrays(*form)
    return arrays
