"""Pools the features of tokens into steps on the model's device, and brings them to the host while the model runs."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from riemanninfer.engine.chain import Chain
from riemanninfer.engine.model import Model
from riemanninfer.engine.transfer import Transfers
from riemanninfer.trace import HEAD_STATISTICS, LAGS, TOKEN_SCORES, Features, Trace


@dataclass(frozen=True)
class Capture:
    """Step means of the states at `layers`, and of the attention statistics there or, with `all_attention`, everywhere.

    `tokens` adds every token's features, and `maps` whole attention maps at `layers`.
    """

    layers: tuple[int, ...]
    tokens: bool = False
    maps: bool = False
    all_attention: bool = False


class Recorder:
    """A row of packed features has the states of every layer, then the statistics of every attention layer.

    `cells` sums the steps that are being decoded. A slot has two, for a step that has just ended and for the next.
    The last is for rows that are not captured.
    """

    def __init__(self, model: Model, capture: Capture, max_rows: int, slots: int):
        self.capture = capture
        self._model = model
        self._attention_layers = model.shape.select(None) if capture.all_attention else capture.layers
        self._sizes = [model.shape.width] * len(capture.layers)
        self._sizes += [len(HEAD_STATISTICS) * model.shape.heads + LAGS] * len(self._attention_layers)
        self.features = torch.zeros(max_rows, sum(self._sizes), device=model.device)
        self.cells = torch.zeros(2 * slots + 1, sum(self._sizes), device=model.device)
        self._taken: list[tuple[int, Chain | None, int]] = []
        self._transfers: Transfers[list[tuple[Chain | None, int]]] = Transfers(model.device)

    def targets(self, rows: int) -> tuple[dict[int, Tensor], dict[int, Tensor]]:
        """Where in `features` a pass is to put its states and statistics, by layer."""
        parts = iter(self.features[:rows].split(self._sizes, 1))
        return {layer: next(parts) for layer in self.capture.layers}, dict(
            zip(self._attention_layers, parts, strict=True)
        )

    def take_open_step(self, chain: Chain) -> None:
        """Empties the step's cell into the chain, at the next `send`."""
        self._taken.append((2 * chain.slot + (len(chain.starts) - 1) % 2, chain, chain.starts[-1]))

    def discard(self, chain: Chain) -> None:
        self._taken += [(2 * chain.slot + parity, None, 0) for parity in (0, 1)]

    def send(self) -> None:
        if not self._taken:
            return
        cells = torch.tensor([cell for cell, _, _ in self._taken]).to(self.cells.device)
        self.add_steps(self.cells[cells], [(chain, start) for _, chain, start in self._taken])
        self.cells.index_fill_(0, cells, 0)
        self._taken = []

    def add_steps(self, sums: Tensor, steps: list[tuple[Chain | None, int]]) -> None:
        """Each row of `sums` is added to the step of a chain that starts at a position, at the next `receive`."""
        self._transfers.start(sums, steps)

    def receive(self) -> None:
        for sums, steps in self._transfers.finish():
            for (chain, start), total in zip(steps, sums, strict=True):
                if chain:
                    chain.sums[start] = total + chain.sums.get(start, 0)

    def add_tokens(self, owners: list[tuple[int, Chain, int]], maps: dict[int, Tensor] | None) -> None:
        """Keeps what is wanted of single tokens: some rows of the last pass, each with its chain and position."""
        if self.capture.tokens and owners:
            features = self.features[: owners[-1][0] + 1].cpu()
            for chain, its_own in groupby(owners, lambda owner: owner[1]):
                chain.rows.append(features[[row for row, _, _ in its_own]].numpy())
        if maps:
            blank = torch.zeros_like(next(iter(maps.values())))
            stacked = torch.stack([maps.get(layer, blank) for layer in self.capture.layers], dim=1).cpu().numpy()
            for row, chain, position in owners:
                chain.maps.append(stacked[row, ..., : position + 1].transpose(2, 0, 1).copy())

    def trace(self, chain: Chain) -> Trace:
        """The chain's finished steps. If it is still being written, it is as if pruned there."""
        if chain.failure:
            raise chain.failure
        self.send()
        self.receive()
        spans = chain.step_spans
        tokens = np.array(chain.tokens[chain.prompt_length - 1 : spans[-1][1]], np.int32)
        scores = np.full((len(tokens), len(TOKEN_SCORES)), np.nan, np.float32)
        scores.flat[: len(chain.scores)] = chain.scores[: scores.size]
        lengths = np.array([end - start for start, end in spans], np.int32)
        steps = np.stack([chain.sums[start] for start, _ in spans])
        steps /= lengths[:, None].astype(np.float32)
        if not np.isfinite(steps).all():
            raise FloatingPointError(f"the model's states are not finite in {self._model.precision}: use float32")
        if len(chain.rows) > 1:
            chain.rows = [np.concatenate(chain.rows)]
        return Trace(
            token_ids=tokens,
            token_scores=scores,
            step_lengths=lengths,
            step_texts=self._model.cutter.texts(chain.tokens, spans),
            steps=self._unpack(steps),
            ending=chain.closed or chain.ending or "pruned",
            role=chain.role,
            spent=chain.spent,
            closed=bool(chain.closed),
            tokens=self._unpack(chain.rows[0]) if chain.rows else None,
            maps=np.concatenate(chain.maps) if chain.maps else None,
        )

    def _unpack(self, rows: np.ndarray) -> Features:
        shape = self._model.shape
        layers = self.capture.layers
        states, statistics = np.split(rows, [len(layers) * shape.width], axis=1)
        statistics = statistics.reshape(
            len(rows), len(self._attention_layers), len(HEAD_STATISTICS) * shape.heads + LAGS
        )
        return Features(
            states=states.reshape(len(rows), len(layers), shape.width),
            heads=statistics[..., :-LAGS].reshape(*statistics.shape[:2], len(HEAD_STATISTICS), shape.heads),
            attention=statistics[..., -LAGS:],
            layers=layers,
            attention_layers=self._attention_layers,
        )
