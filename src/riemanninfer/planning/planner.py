"""The planner: the metric and the choices that decide an answer, once the chains are there."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np

from riemanninfer.engine.checkpoint import Checkpoint
from riemanninfer.errors import InputError
from riemanninfer.planning.metric import TERMS, Metric, atlas_layer, question_hash, step_vectors
from riemanninfer.problems.problem import Problem
from riemanninfer.settings import Settings
from riemanninfer.trace import Trace

# Stored output is reused until its stage's version rises. tests/planning/test_versions.py says when one must.
STEERING_VERSION = 1  # which chains --adaptive and --refine draw, prune and fork
PLANNING_VERSION = 1  # outcomes: answers, grading, every method and the detail
FEATURES_VERSION = 2  # training sets

# A chain this many times longer than any that was fitted on is past what the potential knows.
_OVERLONG = 2
_UNFITTED = "`riemann` has no potential and its confidence is not calibrated."


def _shipped() -> Iterator[Metric]:
    for file in (files("riemanninfer") / "metrics").iterdir():
        if file.name.endswith(".safetensors"):
            yield Metric.from_bytes(file.read_bytes(), file.name)


def choose_metric(checkpoint: Checkpoint, settings: Settings, read: Callable[[str], bytes]) -> Metric:
    """The one asked for, which must suit the model, or else a shipped one that does, or else none."""
    if settings.metric is None:
        return next((metric for metric in _shipped() if metric.parameters.revision == checkpoint.revision), Metric())
    if settings.metric == "none":
        return Metric()
    try:
        metric = Metric.from_bytes(read(settings.metric), settings.metric)
    except OSError as error:
        raise InputError(f"--metric: cannot read {settings.metric} ({type(error).__name__}).") from error
    fitted = metric.parameters
    if fitted.revision != checkpoint.revision:
        raise InputError(
            f"--metric: {settings.metric} was fitted for {fitted.model} at {fitted.revision:.12}, "
            f"not for {checkpoint.name} at {checkpoint.revision:.12}. Run `riemanninfer fit` with this model."
        )
    return metric


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Planner:
    """It reads states at `layers`. `foreign_text` says that the chains were written elsewhere, and only read here.

    `wording` is the user's own system prompt, template and examples, if there are any.
    """

    layers: tuple[int, ...]
    metric: Metric
    seed: int = 0
    without: frozenset[str] = frozenset()
    adaptive: bool = False
    foreign_text: bool = False
    wording: str = ""

    @classmethod
    def of(cls, checkpoint: Checkpoint, settings: Settings, metric: Metric) -> "Planner":
        layers = metric.state_layers(checkpoint.shape.blocks)
        without = frozenset(settings.without)
        own = settings.model_dump(include={"system", "prompt", "examples"}, exclude_none=True)
        wording = repr(own) if own else ""
        return cls(layers, metric, settings.seed, without, settings.adaptive, bool(settings.endpoint), wording)

    @property
    def steering_name(self) -> str:
        return _digest("steering", STEERING_VERSION, self.layers, self.metric.name, sorted(self.without))

    @property
    def name(self) -> str:
        choices = self.layers, self.metric.name, sorted(self.without), self.adaptive, self.foreign_text, self.wording
        return _digest("planning", PLANNING_VERSION, *choices)

    @property
    def features_name(self) -> str:
        return _digest("features", FEATURES_VERSION, self.layers, self.foreign_text)

    @property
    def layer(self) -> int:
        return atlas_layer(self.metric.parameters.state_layers or self.layers)

    @property
    def kept_terms(self) -> np.ndarray:
        without = self.without | ({"climb"} if "curvature" in self.without else set())
        return np.array([term not in without for term in TERMS])

    @property
    def weights(self) -> np.ndarray:
        return self.metric.parameters.term_weights * self.kept_terms

    @property
    def calibration(self) -> tuple[float, ...] | None:
        return self.metric.parameters.calibration if self.weights[0] else None

    def framing(self, problem: Problem) -> str:
        """Recognises how a question is put to the model. It is empty for the built-in prompts."""
        has_history = bool(problem.history)
        return _digest(self.wording, has_history) if self.wording or has_history else ""

    def lacking(self, *parts: str) -> "Planner":
        return replace(self, without=self.without | {*parts})

    def unfitted(self) -> "Planner":
        return replace(self, metric=Metric())

    def suited_to(self, problem: Problem) -> "Planner":
        """A potential learned on one type of answer is noise on another, and would do worse than the vote."""
        planner = replace(self, foreign_text=self.foreign_text or bool(problem.candidates))
        fitted = self.metric.parameters
        if self.metric.fitted and problem.kind not in fitted.kinds:
            return planner.unfitted()
        return planner if len(fitted.sources) in (0, len(problem.candidates)) else planner.lacking("source")

    def source_work(self, chains: int) -> np.ndarray:
        sources = self.metric.parameters.sources
        return np.array(sources) if len(sources) == chains and "source" not in self.without else np.zeros(chains)

    def is_overlong(self, tokens: np.ndarray) -> np.ndarray:
        return tokens > _OVERLONG * (self.metric.parameters.longest_chain or np.inf)

    def potential(self, trace: Trace) -> np.ndarray:
        """[steps, 2]: each step's potential on the way, and as a chain's last step."""
        if not self.metric.fitted or not self.weights[0]:
            return np.zeros((len(trace.step_lengths), 2))
        fitted = self.metric.parameters
        potential = self.metric.arrays["potential"].astype(float)
        vectors = step_vectors(trace.steps, fitted.state_layers, fitted.attention_layers)
        return vectors @ potential[:, :-1].T + potential[:, -1]

    def potentials(self, traces: Sequence[Trace]) -> list[np.ndarray]:
        """The `potential` of each chain of a question. An overlong chain gets the middle one of the others."""
        found = [self.potential(trace) for trace in traces]
        overlong = self.is_overlong(np.array([trace.step_lengths[1:].sum() for trace in traces]))
        if not overlong.any():
            return found
        known = [(traces[i].mean(found[i][:, 0]), found[i][-1, 1]) for i in np.flatnonzero(~overlong).tolist()]
        middle = np.median(known, axis=0) if known else np.zeros(2)
        return [np.broadcast_to(middle, own.shape) if long else own for own, long in zip(found, overlong, strict=True)]

    def notices(self, problems: Iterable[Problem], fit_command: str = "riemanninfer fit DATA --out FILE") -> list[str]:
        """What to tell the user before a run. `fit_command` would fit a metric on the same questions."""
        seen = set(self.metric.arrays["questions"].tolist()) if self.metric.fitted else set()
        overlap = 0
        unsuited = []
        for problem in problems:
            overlap += question_hash(problem.question) in seen
            if problem.kind not in self.metric.parameters.kinds:
                unsuited.append(problem.kind != "yesno" or problem.answer is not None)
        needs = "which needs no answers" if any(unsuited) else "once these yes/no questions have answers"
        chains = "these questions" if self.adaptive else "the chains that this run stores"
        remedy = f"To fit one from {chains}, {needs}: {fit_command}"
        if not self.metric.fitted:
            return [f"No fitted metric is in use for this model, so {_UNFITTED} {remedy}"]
        notices = []
        if overlap:
            notices.append(
                f"{overlap} of these questions overlap those that the metric was fitted on, which flatters `riemann`."
            )
        if unsuited:
            notices.append(
                f"The metric is not for the answer type of {len(unsuited)} of these questions. "
                f"For them, {_UNFITTED} {remedy}"
            )
        if self.metric.atlas is None:
            notices.append(
                "The metric has no atlas, so no question is known to be covered and no confidence is called "
                "calibrated. Fit it again to give it one."
            )
        return notices
