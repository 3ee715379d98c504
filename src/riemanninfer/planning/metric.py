"""The metric: what a step costs, learned by `fit` or set by default."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat

from riemanninfer.errors import InputError
from riemanninfer.geometry.atlas import Atlas
from riemanninfer.planning import metric_file
from riemanninfer.planning.faults import FAULTS
from riemanninfer.problems.problem import Kind
from riemanninfer.trace import Features

FORMAT_VERSION = 2
TERMS = ("potential", "surprise", "length", "climb", *FAULTS)
ATLAS = "atlas/"  # begins the names of the atlas's arrays
_DEPTHS = (0.5, 0.625, 0.75, 0.875)  # in the upper half of the model, where correctness shows


class Parameters(BaseModel):
    """The defaults are the unfitted metric. Temperature is folded into `weights`, so a path counts exp(-work).

    A term that is not listed there has no weight.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    model: str | None = None
    revision: str | None = None
    data: str | None = None
    kinds: tuple[Kind, ...] = ()  # the answer types that it is used for
    state_layers: tuple[int, ...] = ()
    attention_layers: tuple[int, ...] = ()
    weights: dict[str, NonNegativeFloat] = {"surprise": 0.5, "climb": 0.02, "slip": 2.5}
    sources: tuple[NonNegativeFloat, ...] = ()  # the work of being the nth of that many candidates
    calibration: tuple[float, ...] | None = None
    calibrated_kinds: tuple[Kind, ...] = ()  # those of which it saw enough graded questions
    budget: float | None = None  # the `adaptive.effort` at which sampling stops
    cross_validated: dict[str, float | None] = {}
    longest_chain: int | None = None  # in tokens, of those that it was fitted on
    foreign_text: bool = False  # whether it was fitted on solutions that were written elsewhere
    framings: tuple[str, ...] = ("",)  # the `Planner.framing` of the questions that it was fitted on
    radii: dict[Kind, float] = {}  # the greatest `coverage.remoteness` times `strangeness` of a covered question
    usual_surprise: dict[Kind, float] = {}  # the median `coverage.mean_surprise`

    @property
    def term_weights(self) -> np.ndarray:
        return np.array([self.weights.get(term, 0.0) for term in TERMS])


def nearest_layers(held: Sequence[int], wanted: Sequence[float]) -> tuple[int, ...]:
    return tuple(sorted({min(held, key=lambda layer: abs(layer - target)) for target in wanted}))


def _upper_layers(held: Sequence[int]) -> tuple[int, ...]:
    return nearest_layers(held, [depth * held[-1] for depth in _DEPTHS])


def atlas_layer(state_layers: Sequence[int]) -> int:
    """Where the atlas lies and the plain probe reads."""
    return state_layers[(len(state_layers) - 1) // 2]


def step_vectors(steps: Features, state_layers: Sequence[int], attention_layers: Sequence[int]) -> np.ndarray:
    """[steps, features]: states, then every head's statistics."""
    parts = steps.states_at(state_layers), steps.heads_at(attention_layers), steps.attention_at(attention_layers)
    return np.concatenate([part.reshape(len(part), np.prod(part.shape[1:])) for part in parts], axis=1)


def question_hash(question: str) -> int:
    """Recognises a question without storing it."""
    words = " ".join(question.casefold().split())
    return int.from_bytes(hashlib.sha256(words.encode()).digest()[:7])


def _from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no atlas, and one list of layers, from which those with states were worked out."""
    layers = values.pop("layers")
    return values | {"format_version": 2, "state_layers": _upper_layers(layers), "attention_layers": layers}


@dataclass(frozen=True)
class Metric:
    """`arrays` is empty if unfitted. Otherwise it has

    potential  [2, features + 1]  of any step and of a chain's last, with intercepts. Lower is likelier to be right
    probe      [width + 1]        the plain linear probe that the potential is compared with, and its intercept. It is
                                  missing if no answers were known
    questions  [questions]        the `question_hash` of each that it was fitted on
    atlas/...                     its atlas, which a file of format 1 lacks, along with these two:
    rightness  [landmarks]        how much likelier a chain is to be right for passing each
    spacing    [landmarks]        how far each lies from other questions' landmarks
    subject/...                   a `Subject` for each answer type with fixed answers and each number of options
    """

    parameters: Parameters = field(default_factory=Parameters)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def fitted(self) -> bool:
        return bool(self.arrays)

    @cached_property
    def atlas(self) -> Atlas | None:
        arrays = {name.removeprefix(ATLAS): array for name, array in self.arrays.items() if name.startswith(ATLAS)}
        return Atlas.from_arrays(arrays) if arrays else None

    def __reduce__(self) -> tuple[Any, ...]:
        """Every task is sent the metric, so what can be worked out again stays behind."""
        return Metric, (self.parameters, self.arrays)

    def state_layers(self, blocks: int) -> tuple[int, ...]:
        """The layers whose states it reads or, if it is unfitted, that `fit` would read in a model of that depth."""
        return self.parameters.state_layers or _upper_layers(range(blocks + 1))

    @cached_property
    def name(self) -> str:
        digest = hashlib.sha256(self.parameters.model_dump_json().encode())
        for _, array in sorted(self.arrays.items()):
            digest.update(array.tobytes())
        return ("fitted-" if self.fitted else "unfitted-") + digest.hexdigest()[:12]

    def to_bytes(self) -> bytes:
        return metric_file.encode(self.parameters.model_dump_json(), self.arrays)

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "Metric":
        refusal = InputError(f"--metric: {name} is not a file that `riemanninfer fit` wrote.")
        values, arrays = metric_file.decode(content) or ({}, {})
        version = values.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"--metric: {name} has format version {version}; this release reads up to {FORMAT_VERSION}. Upgrade."
            )
        if not {"potential", "questions"} <= arrays.keys():
            raise refusal
        try:
            return cls(Parameters(**_from_format_1(values) if version == 1 else values), arrays)
        except (KeyError, ValueError) as error:
            raise refusal from error
