"""What is kept of a chain once the model has written or read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

LAGS = 16
HEAD_STATISTICS = ("entropy", "sink_mass", "prompt_mass")
TOKEN_SCORES = ("logprob", "certainty", "top_confidence")

Ending = Literal["finished", "cut", "pruned", "looped"]
Role = Literal["sample", "greedy", "refined"]


def _columns(held: tuple[int, ...], wanted: int | Sequence[int]) -> int | list[int] | slice:
    if wanted == held:
        return slice(None)
    return [held.index(layer) for layer in wanted] if isinstance(wanted, Sequence) else held.index(wanted)


@dataclass(frozen=True)
class Features:
    """What was captured at some tokens, or its mean over each of some steps.

    states     [n, layers, width]
    heads      [n, attention_layers, 3, heads]  HEAD_STATISTICS. Entropy is divided by the log of the number of visible
               tokens; prompt mass leaves out the sink. All are zero at layer 0, which has no attention
    attention  [n, attention_layers, LAGS]  heads blended: mass on the same step, the one before, and so on. The last
               entry is everything earlier, which is mostly the prompt, without the sink

    Statistics are small, so `attention_layers` may hold more than `layers`. Both rise.
    """

    states: np.ndarray
    heads: np.ndarray
    attention: np.ndarray
    layers: tuple[int, ...]
    attention_layers: tuple[int, ...]

    def states_at(self, layers: int | Sequence[int]) -> np.ndarray:
        """[n, width] at one layer, or [n, layers, width] at several. The next two methods are alike."""
        return self.states[:, _columns(self.layers, layers)]

    def heads_at(self, layers: int | Sequence[int]) -> np.ndarray:
        return self.heads[:, _columns(self.attention_layers, layers)]

    def attention_at(self, layers: int | Sequence[int]) -> np.ndarray:
        return self.attention[:, _columns(self.attention_layers, layers)]


@dataclass(frozen=True)
class Trace:
    """One chain. Its first token is the last of the prompt, and is a step to itself: the question's state.

    token_ids     [tokens]
    token_scores  [tokens, 3]  TOKEN_SCORES: log probability, KL divergence of the model's distribution from uniform,
                               and minus the mean of its 20 highest log probabilities. NaN where not scored
    step_lengths  [steps]      in tokens
    maps          [pairs, layers, heads]  each token's attention to every token up to itself, one after another
    spent         tokens produced for this chain alone: with its end token, without those of a chain it forked from
    pooled        [layers, width]  one state for a whole text, in place of `tokens`
    closed        whether the last step is a request for the final answer, with the model's reply
    """

    token_ids: np.ndarray
    token_scores: np.ndarray
    step_lengths: np.ndarray
    step_texts: tuple[str, ...]
    steps: Features
    ending: Ending
    spent: int
    closed: bool = False
    role: Role = "sample"
    tokens: Features | None = None
    maps: np.ndarray | None = None
    pooled: np.ndarray | None = None

    @property
    def text(self) -> str:
        return "".join(self.step_texts[1:])

    def mean(self, by_step: np.ndarray) -> np.ndarray:
        """The mean [...] over the chain's own tokens of values [steps, ...] that are means over steps."""
        lengths = self.step_lengths[1:].astype(np.float32)
        return np.einsum("s,s...->...", lengths / max(1, lengths.sum()), by_step[1:])
