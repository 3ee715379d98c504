"""Adaptive metric learning: a potential, an atlas, the weights of the terms of work, and a calibration."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from riemanninfer.errors import InputError
from riemanninfer.evaluation.scoring import paired_gain
from riemanninfer.planning.confidence import weights_of
from riemanninfer.planning.metric import ATLAS, TERMS, Metric, Parameters
from riemanninfer.planning.planner import Planner
from riemanninfer.training.atlas import fit_atlas
from riemanninfer.training.calibration import fit_budget, fit_calibration, votes_by_round
from riemanninfer.training.potential import fit_potential, given_potential
from riemanninfer.training.probe import fit_probe
from riemanninfer.training.questions import Questions
from riemanninfer.training.regression import FOLDS, Targets, unit_weight
from riemanninfer.training.subject import fit_subjects
from riemanninfer.training.training_set import TrainingSet
from riemanninfer.training.weights import chain_work, fit_sources, fit_weights

_ENOUGH = 100  # questions that teach something, below which a gain is doubtful
_FEWEST_GRADED = 30  # of one answer type, to judge or calibrate the metric on it


@dataclass(frozen=True)
class Fit:
    """`folds` has each question's, and `penalty` is the potential's. `warnings` are for the user."""

    metric: Metric
    folds: np.ndarray
    penalty: float | None
    warnings: tuple[str, ...]


def fit(
    parts: Sequence[TrainingSet],
    planner: Planner,
    names: dict[str, Any],
    by_source: bool = False,
    keep: Metric | None = None,
) -> Fit:
    """`parts` are read one at a time, many times over. `planner` gives the seed and what to leave out.

    With `keep`, that metric's potential, weights and calibration stay, and only the rest is fitted.
    """
    if not parts:
        raise InputError("Every question failed, so there is nothing to fit on.")
    chains = TrainingSet.join([part.without_features() for part in parts])
    questions = Questions.of(chains)
    graded = questions.each(chains.graded)
    kinds = questions.each(chains.kind)
    families = questions.each(chains.family)
    teaching = np.where(graded, questions.contested, questions.divided & (kinds != "yesno"))
    check_answers(bool(graded.any()), {*kinds.tolist()}, by_source)
    _check_size(families[teaching])

    folds = _folds(families)
    targets = Targets.of(chains, questions, folds)
    potential = given_potential(parts, keep.arrays["potential"]) if keep else fit_potential(parts, targets)
    mapped = fit_atlas(parts, chains, targets, planner.seed, planner.without)

    # All that follows is fitted on the heights that held-out questions get, as new questions will.
    terms = chains.terms.copy()
    terms[:, TERMS.index("potential")] = potential.heights
    terms[:, TERMS.index("length")] = mapped.lengths
    terms = terms[questions.rows]
    trains = [folds != fold for fold in range(FOLDS + 1)]
    sources = by_source * np.array([fit_sources(questions.correct[train & graded]) for train in trains])
    prior = Parameters().term_weights
    prior[0] = 0 if graded.all() else unit_weight(potential.heights, targets)
    weights = np.array(
        [
            keep.parameters.term_weights
            if keep
            else fit_weights(terms[train], sources[fold], questions[train], prior, planner.kept_terms)
            for fold, train in enumerate(trains)
        ]
    )
    work = chain_work(terms, weights[folds, None], questions) + sources[folds]
    voted = questions.wins(np.ones(work.shape))
    wins = pd.DataFrame(
        {
            "kind": kinds,
            "family": families,
            "majority": voted,
            "unfitted": questions.wins(_weighed(chain_work(terms, Parameters().term_weights, questions), questions)),
            "riemann": questions.wins(_weighed(work, questions)),
        }
    )[graded]

    counts = wins["kind"].value_counts()
    judged = set(counts.index[counts >= _FEWEST_GRADED])
    losing = sorted(kind for kind in judged if _loses(wins[wins["kind"] == kind]))
    unlearned = set() if graded.all() else {"yesno"} - judged
    facts, won = votes_by_round(questions, work, terms[..., 0])
    leads = won.astype(int) - voted
    calibration = fit_calibration(facts[:, graded], won[:, graded]) if judged and weights[-1, 0] else None
    learned = {
        "kinds": sorted({*kinds.tolist()} - unlearned - {*losing}),
        "state_layers": chains.state_layers[0].tolist(),
        "attention_layers": chains.attention_layers[0].tolist(),
        "weights": dict(zip(TERMS, weights[-1].tolist(), strict=True)),
        "sources": sources[-1].tolist() if by_source else (),
        "calibration": calibration,
        "cross_validated": _cross_validated(wins),
    }
    if keep:
        learned = keep.parameters.model_dump(include={*learned, "data"})
    parameters = Parameters(
        **names | learned,
        calibrated_kinds=tuple(sorted(judged)) if learned["calibration"] else (),
        budget=fit_budget(chains.spent[questions.rows] * questions.present, facts, learned["calibration"], leads),
        longest_chain=int(chains.tokens.max()),
        foreign_text=bool(chains.foreign.any()),
        radii={kind: mapped.radii[kind] for kind in learned["kinds"] if kind in mapped.radii},
        usual_surprise=mapped.usual_surprise,
    )
    arrays = {
        "potential": potential.array,
        "questions": np.union1d(chains.question, keep.arrays["questions"] if keep else chains.question),
        "spacing": mapped.spacing,
        "rightness": mapped.rightness,
        **{ATLAS + name: array for name, array in mapped.atlas.to_arrays().items()},
        **fit_subjects(parts, chains, planner.seed),
    }
    if len(np.unique(families[questions.contested])) >= FOLDS:
        arrays["probe"] = fit_probe(parts, chains.graded.sum())
    skipped = int(np.sum(~graded & (kinds == "yesno")))
    warnings = _warnings(parameters, int(teaching.sum()), int(graded.sum()), skipped, losing)
    return Fit(Metric(parameters, arrays), folds, potential.penalty, tuple(warnings))


def check_answers(any_answered: bool, kinds: Collection[str], by_source: bool) -> None:
    """What can be refused before any chain is sampled."""
    if not any_answered and {*kinds} == {"yesno"}:
        raise InputError("`fit` needs answers for yes/no questions: fitted on their votes, a metric loses to the vote.")
    if by_source and not any_answered:
        raise InputError("--by-source learns how often each source is right, so it needs questions with answers.")


def _check_size(teaching_families: np.ndarray) -> None:
    if (found := len(np.unique(teaching_families))) < FOLDS:
        raise InputError(
            "`fit` learns from questions that have both right and wrong chains or, where there is no answer, a "
            f"commoner answer and a rarer one. It needs {FOLDS} in different groups and found {found}; a few hundred "
            "are best. Give more questions or more --samples."
        )


def _folds(families: np.ndarray) -> np.ndarray:
    folds = np.zeros(len(families), int)
    for fold, (_, members) in enumerate(GroupKFold(FOLDS).split(families, groups=families)):
        folds[members] = fold
    return folds


def _weighed(work: np.ndarray, questions: Questions) -> np.ndarray:
    return weights_of(work, questions.labels)


def _loses(wins: pd.DataFrame) -> bool:
    """Whether the fitted metric is more than a standard error behind the unfitted one."""
    gain = wins["riemann"].astype(float) - wins["unfitted"]
    return bool(gain.mean() + gain.sem() < 0)


def _cross_validated(wins: pd.DataFrame) -> dict[str, float | None]:
    if wins.empty:
        return {}
    accuracy = {method: float(wins[method].mean()) for method in ("majority", "riemann")}
    gain = paired_gain(wins["riemann"].astype(float) - wins["majority"], wins["family"])
    return {"questions": len(wins), **accuracy, "gain_low": None, "gain_high": None, **gain}


def _warnings(parameters: Parameters, teaching: int, graded: int, skipped: int, losing: list[str]) -> Iterator[str]:
    if teaching < _ENOUGH:
        yield (
            f"Only {teaching} questions have chains that disagree in a way to learn from, which is too little data to "
            "count on a gain. A few hundred are best."
        )
    if not graded:
        yield "No question has an answer, so no gain was measured and the metric's confidence is not calibrated."
    elif parameters.calibration is None:
        yield f"Confidence is not calibrated: that needs a potential and {_FEWEST_GRADED} answered questions of a type."
    if skipped:
        yield f"{skipped} yes/no questions have no answer and were left out, since their votes teach the wrong thing."
    for kind in losing:
        yield f"On {kind} questions this metric lost to the unfitted one in cross-validation, so they will get that."
