"""What the questions with fixed answers that a metric was fitted on are about.

Chains about options are short and much alike, so a support ticket's lie close to the atlas. Its question does not.
"""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from riemanninfer.geometry.atlas import directions
from riemanninfer.problems.problem import Problem

KINDS = ("choice", "multichoice", "yesno")
PREFIX = "subject/"  # a metric's arrays are named subject/KIND/OPTIONS/FIELD
ANY_OPTIONS = 0
_WORD_BUCKETS = 1024
_LEAST_RESIDUAL = 1e-3


def word_counts(problem: Problem) -> np.ndarray:
    """[buckets]: the distinct words and marks of a question and its options, by signed feature hashing."""
    words = set(re.findall(r"\w+|[^\w\s]", " ".join([problem.question, *problem.choices]).casefold()))
    hashes = np.array([zlib.crc32(word.encode(errors="replace")) for word in words], np.int64)
    return np.bincount(hashes % _WORD_BUCKETS, 2 * (hashes >> 31) - 1, _WORD_BUCKETS).astype(np.float16)


def word_directions(words: np.ndarray) -> np.ndarray:
    return directions(words, np.zeros(1), np.ones(1))


@dataclass(frozen=True, eq=False)
class Subject:
    """The principal axes of some questions' states and of their words. An axis that few of them share is shortened."""

    centre: np.ndarray  # [d]
    scale: np.ndarray  # [d]
    state_axes: np.ndarray  # [r, d]
    word_axes: np.ndarray  # [r, buckets]
    weights: np.ndarray  # [2], of the two residuals
    radius: np.ndarray  # [], the greatest weighted sum of a covered question

    def residuals(self, states: np.ndarray, words: np.ndarray) -> np.ndarray:
        """[n, 2]: the log of the share of each question's state [n, d], and of its words, that lies off the axes."""
        on_state_axes = directions(states, self.centre, self.scale) @ self.state_axes.T
        on_word_axes = word_directions(words) @ self.word_axes.T
        explained = np.column_stack([np.square(along).sum(1) for along in (on_state_axes, on_word_axes)])
        return np.log(np.maximum(1 - explained, _LEAST_RESIDUAL))

    def to_arrays(self, kind: str, options: int) -> dict[str, np.ndarray]:
        return {f"{PREFIX}{kind}/{options}/{name}": array for name, array in vars(self).items()}


def is_on_subject(arrays: Mapping[str, np.ndarray], problem: Problem, state: np.ndarray) -> bool:
    """`arrays` are a metric's, and `state` [d] is the question's own step."""
    kind = f"{PREFIX}{problem.kind}/"
    if not any(name.startswith(kind) for name in arrays):
        return True
    for options in (len(problem.choices), ANY_OPTIONS):
        if f"{kind}{options}/radius" in arrays:
            subject = Subject(*(arrays[f"{kind}{options}/{field.name}"] for field in fields(Subject)))
            (residuals,) = subject.residuals(state[None], word_counts(problem)[None])
            return bool(residuals @ subject.weights <= subject.radius)
    return False
