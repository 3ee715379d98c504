"""Builds a metric's atlas from the training steps, and learns what each place on it says of a chain."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from riemanninfer.evaluation.landmarks import attended_steps, choose_steps
from riemanninfer.geometry.atlas import Atlas
from riemanninfer.geometry.atlas_builder import LandmarkSteps, build_atlas
from riemanninfer.planning.coverage import strangeness
from riemanninfer.planning.on_atlas import lengths_on
from riemanninfer.problems.problem import Kind
from riemanninfer.training.coverage import fit_radii, landmark_spacing, surprises
from riemanninfer.training.regression import Targets, regress, unit_weight
from riemanninfer.training.training_set import TrainingSet

LANDMARKS = 2048


@dataclass(frozen=True)
class FittedAtlas:
    """`lengths` [chains] and `radii` are as new questions would find them. The rest is a `Metric`'s."""

    atlas: Atlas
    spacing: np.ndarray
    rightness: np.ndarray
    radii: dict[str, float]
    usual_surprise: dict[Kind, float]
    lengths: np.ndarray


def _step_numbers(steps: np.ndarray) -> np.ndarray:
    """Each step's number in its chain, for chains of `steps` steps."""
    return np.arange(steps.sum()) - np.repeat(steps.cumsum() - steps, steps)


def _landmark_steps(parts: Sequence[TrainingSet], chains: TrainingSet, seed: int) -> tuple[LandmarkSteps, np.ndarray]:
    """The sampled steps, and the chain that each is from."""
    firsts = np.flatnonzero(chains.chain == 0)
    question, chain, step = choose_steps(np.split(chains.steps, firsts[1:]), LANDMARKS, seed).T
    owners = firsts[question] + chain
    rows = chains.first_steps[owners] + step
    found = []
    start = 0
    for part in parts:
        (here,) = np.nonzero((rows >= start) & (rows < start + len(part.step_states)))
        at = rows[here] - start
        earlier, attention = attended_steps(step[here], part.step_attention[at])
        attended = part.step_states[(at - step[here])[:, None] + earlier]
        found.append((here, part.step_states[at], part.step_entropy[at], attended, attention))
        start += len(part.step_states)
    order, *arrays = map(np.concatenate, zip(*found, strict=True))
    return LandmarkSteps(*(array[order.argsort()] for array in arrays)), owners


def _questions(parts: Sequence[TrainingSet]) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """For each question: the row of its first chain, its chains' numbers of steps, and the steps' tokens and states."""
    start = 0
    for part in parts:
        firsts = np.flatnonzero(part.chain == 0)
        cuts = part.steps.cumsum()[firsts[1:] - 1]
        steps = np.split(part.steps, firsts[1:])
        tokens = np.split(part.step_tokens, cuts)
        yield from zip(start + firsts, steps, tokens, np.split(part.step_states, cuts), strict=True)
        start += len(part.chain)


def fit_atlas(
    parts: Sequence[TrainingSet], chains: TrainingSet, targets: Targets, seed: int, without: Collection[str]
) -> FittedAtlas:
    sampled, owners = _landmark_steps(parts, chains, seed)
    atlas = build_atlas(sampled, seed=seed, without=without)
    families = chains.family[owners]
    surprise = surprises(chains)
    factors = map(strangeness, surprise["own"], surprise["usual"])
    questions = (
        (chains.kind[row], targets.fold[row], factor, states[_step_numbers(steps) > 0])
        for (row, steps, _, states), factor in zip(_questions(parts), factors, strict=True)
    )
    radii = fit_radii(sampled, families, targets.fold[owners], questions, seed)

    # Each question is placed without its own family's landmarks, as a new one will be.
    lengths = []
    visits = []
    for row, steps, tokens, states in _questions(parts):
        placed = atlas.place(states, exclude=families == chains.family[row])
        chain = np.repeat(np.arange(len(steps)), steps)
        written = _step_numbers(steps) > 0
        share = tokens * written / np.maximum(np.bincount(chain, tokens * written), 1)[chain]
        previous = placed[np.arange(len(states)) - written]
        lengths.append(np.bincount(chain, lengths_on(atlas, previous, placed, without) * written))
        entries = (share[:, None] * placed.weights).ravel().astype(np.float32)
        places = np.repeat(chain, placed.landmarks.shape[1]), placed.landmarks.ravel()
        visits.append(scipy.sparse.csr_array((entries, places), shape=(len(steps), len(atlas))))
    spacing = landmark_spacing(atlas, sampled.states, families)
    rightness = _rightness(scipy.sparse.vstack(visits, format="csr"), targets)
    usual = dict(zip(surprise["kind"], surprise["usual"], strict=True))
    return FittedAtlas(atlas, spacing, rightness, radii, usual, np.concatenate(lengths))


def _rightness(visits: scipy.sparse.csr_array, targets: Targets) -> np.ndarray:
    """[landmarks], from the share [chains, landmarks] of each chain that lies at each."""
    size = np.sqrt(np.square(visits.data).sum() / visits.shape[0]) or 1
    found = regress(lambda: [(visits, targets)], targets, visits.mean(0), np.full(visits.shape[1], 1 / size))
    return (-unit_weight(found.heights, targets) * found.slopes).astype(np.float32)
