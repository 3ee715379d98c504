"""What `fit` needs of some questions, which is far less than their traces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from riemanninfer.planning.candidates import Candidates
from riemanninfer.planning.metric import atlas_layer, nearest_layers, question_hash, step_vectors
from riemanninfer.planning.nodes import Nodes
from riemanninfer.planning.planner import Planner
from riemanninfer.planning.subject import word_counts
from riemanninfer.planning.work import step_terms
from riemanninfer.problems.problem import Problem
from riemanninfer.trace import Trace


@dataclass(frozen=True)
class TrainingSet:
    """The chains of whole questions. These have a row for each chain:

    chain     its number within its question
    question  its question's hash
    family    the hash of its group, or else of its question
    foreign   whether it was written elsewhere
    graded    whether its question has an answer. If not, `correct` is false
    options   how many its question has
    steps     how many it has, with the question's
    terms     [chains, TERMS]: its totals, with no potential and no length
    vectors   [chains, 2, features]: the mean of its steps' vectors, and its last step's
    probed    [chains, width]: its last step's state at the atlas's layer

    These have a row for each step, at the atlas's layer. Every chain begins with the question's step.

    step_tokens, step_states [steps, width], step_entropy, step_attention [steps, LAGS]

    These have a row for each question: `state_layers` and `attention_layers`, which are those in `vectors`, and its
    hashed `words`.
    """

    chain: np.ndarray
    question: np.ndarray
    family: np.ndarray
    kind: np.ndarray
    foreign: np.ndarray
    graded: np.ndarray
    label: np.ndarray
    correct: np.ndarray
    spent: np.ndarray
    options: np.ndarray
    steps: np.ndarray
    terms: np.ndarray
    vectors: np.ndarray
    probed: np.ndarray
    step_tokens: np.ndarray
    step_states: np.ndarray
    step_entropy: np.ndarray
    step_attention: np.ndarray
    state_layers: np.ndarray
    attention_layers: np.ndarray
    words: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["TrainingSet"]) -> "TrainingSet":
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    @property
    def first_steps(self) -> np.ndarray:
        """[chains]: the row of each one's first step, which is the question's."""
        return self.steps.cumsum() - self.steps

    @property
    def tokens(self) -> np.ndarray:
        """[chains]: how many each has, with the question's one."""
        return np.add.reduceat(self.step_tokens, self.first_steps)

    def without_features(self) -> "TrainingSet":
        """Small enough to keep for every chain of a corpus."""
        heavy = ("vectors", "probed", "step_states", "step_attention", "words")
        return replace(self, **{name: vars(self)[name][:0].copy() for name in heavy})


def featurize(planner: Planner, problem: Problem, traces: Sequence[Trace]) -> TrainingSet:
    traces = [trace for trace in traces if trace.role == "sample"]
    count = len(traces)
    candidates = Candidates.of(problem, traces)
    nodes = Nodes.of(traces, problem.question)
    state_layers = nearest_layers(traces[0].steps.layers, planner.layers)
    attention_layers = traces[0].steps.attention_layers
    layer = atlas_layer(state_layers)
    vectors = [step_vectors(trace.steps, state_layers, attention_layers) for trace in traces]
    return TrainingSet(
        chain=np.arange(count),
        question=np.full(count, question_hash(problem.question)),
        family=np.full(count, question_hash(problem.group or problem.question)),
        kind=np.full(count, problem.kind),
        foreign=np.full(count, planner.suited_to(problem).foreign_text),
        graded=np.full(count, candidates.correct is not None),
        label=candidates.labels,
        correct=np.zeros(count, bool) if candidates.correct is None else candidates.correct,
        spent=np.array([trace.spent for trace in traces]),
        options=np.full(count, len(problem.choices)),
        steps=np.array([len(trace.step_lengths) for trace in traces]),
        terms=nodes.by_chain(step_terms(nodes, nodes.curvature(layer), np.zeros(len(nodes)))),
        vectors=np.array([(t.mean(steps), steps[-1]) for t, steps in zip(traces, vectors, strict=True)], np.float32),
        probed=np.array([trace.steps.states_at(layer)[-1] for trace in traces]),
        step_tokens=np.concatenate([trace.step_lengths for trace in traces]),
        step_states=np.concatenate([trace.steps.states_at(layer) for trace in traces]),
        step_entropy=np.concatenate([trace.steps.heads_at(layer)[:, 0].mean(1) for trace in traces]),
        step_attention=np.concatenate([trace.steps.attention_at(layer) for trace in traces]),
        state_layers=np.array([state_layers]),
        attention_layers=np.array([attention_layers]),
        words=word_counts(problem)[None],
    )
