"""A question's steps as points: node 0 is the question, then come each chain's steps in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from riemanninfer.geometry.atlas import Atlas, Placement
from riemanninfer.geometry.entropy import entropy_curvature
from riemanninfer.planning.faults import FAULTS, Slip, find_slips, step_faults
from riemanninfer.planning.metric import nearest_layers
from riemanninfer.trace import HEAD_STATISTICS, Trace

_LEAST_SURPRISE = 1e-6


def step_surprise(lengths: np.ndarray, logprobs: np.ndarray) -> np.ndarray:
    """For steps of `lengths` tokens, each one's part of log(1 + the chain's negative log probability).

    The logarithm makes the cost of one chain against another independent of how sure a model usually is.
    """
    so_far = np.cumsum(np.fmax(-logprobs.astype(float), _LEAST_SURPRISE))
    return np.diff(np.log1p(so_far[np.cumsum(lengths) - 1]), prepend=0)


@dataclass(frozen=True)
class Nodes:
    """chain [n] is -1 for the question; progress [n] is the share of its chain's tokens up to a step's end."""

    traces: Sequence[Trace]
    chain: np.ndarray
    previous: np.ndarray
    progress: np.ndarray
    surprise: np.ndarray
    faults: np.ndarray
    slips: list[list[Slip]]
    _placements: dict[tuple[Atlas, int], Placement] = field(default_factory=dict)

    @classmethod
    def of(cls, traces: Sequence[Trace], question: str) -> "Nodes":
        lengths = [trace.step_lengths[1:] for trace in traces]
        chain = np.repeat(np.arange(-1, len(traces)), [1, *map(len, lengths)])
        previous = np.where(chain == np.roll(chain, 1), np.arange(len(chain)) - 1, 0).clip(0)
        progress = np.concatenate([[0], *(np.cumsum(steps) / max(1, steps.sum()) for steps in lengths)])
        surprise = [step_surprise(trace.step_lengths[1:], trace.token_scores[1:, 0]) for trace in traces]
        slips = [find_slips(trace.step_texts[1:]) for trace in traces]
        faults = [step_faults(question, trace, own) for trace, own in zip(traces, slips, strict=True)]
        return cls(
            traces=traces,
            chain=chain,
            previous=previous,
            progress=progress,
            surprise=np.concatenate([[0], *surprise]),
            faults=np.vstack([np.zeros(len(FAULTS)), *faults]),
            slips=slips,
        )

    def __len__(self) -> int:
        return len(self.chain)

    @property
    def last(self) -> np.ndarray:
        """[chains]: each chain's last node, or 0 if it has no steps."""
        ends = np.searchsorted(self.chain, np.arange(len(self.traces)), side="right") - 1
        return np.where(self.chain[ends] == np.arange(len(self.traces)), ends, 0)

    @property
    def members(self) -> list[np.ndarray]:
        """Each chain's nodes."""
        return np.split(np.arange(len(self)), np.searchsorted(self.chain, np.arange(len(self.traces))))[1:]

    @property
    def share(self) -> np.ndarray:
        """[n]: each step's share of its chain's tokens."""
        return self.progress - self.progress[self.previous]

    @property
    def texts(self) -> list[str]:
        return ["", *(text for trace in self.traces for text in trace.step_texts[1:])]

    def gather(self, by_chain: Sequence[np.ndarray]) -> np.ndarray:
        """[n, ...] from each chain's [steps, ...]. The question's step is the same in all, and is taken once."""
        return np.concatenate([by_chain[0][:1], *(steps[1:] for steps in by_chain)])

    def by_chain(self, values: np.ndarray) -> np.ndarray:
        """[chains, ...]: the sum of `values` [n, ...] over each chain's steps."""
        sums = np.zeros((len(self.traces), *values.shape[1:]))
        np.add.at(sums, self.chain[1:], values[1:])
        return sums

    def states(self, layer: int) -> np.ndarray:
        """[n, width], at the stored layer that is nearest to `layer`."""
        (held,) = nearest_layers(self.traces[0].steps.layers, [layer])
        return self.gather([trace.steps.states_at(held) for trace in self.traces])

    def placed(self, atlas: Atlas, layer: int) -> Placement:
        if (atlas, layer) not in self._placements:
            self._placements[atlas, layer] = atlas.place(self.states(layer))
        return self._placements[atlas, layer]

    def curvature(self, layer: int) -> np.ndarray:
        """[n], from the mean entropy of the layer's heads."""
        (held,) = nearest_layers(self.traces[0].steps.attention_layers, [layer])
        heads = self.gather([trace.steps.heads_at(held) for trace in self.traces])
        return entropy_curvature(heads[:, HEAD_STATISTICS.index("entropy")].mean(1).clip(0, 1))
