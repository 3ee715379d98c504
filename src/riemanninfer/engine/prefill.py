"""Reads the tokens that chains are given: prompts, texts, and what a preempted chain had written."""

from dataclasses import dataclass, field

import numpy as np
import torch

from riemanninfer.engine.batch import Rows
from riemanninfer.engine.block_manager import BlockManager
from riemanninfer.engine.cache import pages_for
from riemanninfer.engine.chain import Chain
from riemanninfer.engine.logits import choose
from riemanninfer.engine.runner import ModelRunner
from riemanninfer.engine.steps import begins_step
from riemanninfer.trace import LAGS

# Columns of a table with a row for each token. `_FOLLOWING` is -1 for a token whose logits are not wanted.
_CHAIN, _SLOT, _POSITION, _PROMPT, _TOKEN, _FOLLOWING, _STEP = range(7)


@dataclass
class _Steps:
    """The steps that a prefill has tokens of. Step 0 stands for tokens that are not captured."""

    owners: list[tuple[Chain | None, int]] = field(default_factory=lambda: [(None, 0)])
    edges: list[list[int]] = field(default_factory=lambda: [[1] * LAGS])

    def add_open_step(self, chain: Chain) -> None:
        self.owners.append((chain, chain.starts[-1]))
        self.edges.append(chain.lag_edges())


class Prefill:
    def __init__(self, runner: ModelRunner, blocks: BlockManager):
        self._runner = runner
        self._blocks = blocks
        self._max_rows = runner.limits.max_batch_tokens

    def run(self, chains: list[Chain]) -> None:
        """Reads all of a chain that will not be written on, and all but the last token of one that will."""
        self._read([(chain, chain.prompt_length - 1) for chain in chains])
        for source, targets in self._blocks.take_copies().items():
            self._runner.cache.copy(source, targets)
        self._read([(chain, len(chain.tokens) - bool(chain.limit)) for chain in chains])

    def _read(self, ends: list[tuple[Chain, int]]) -> None:
        ends = [(chain, end) for chain, end in ends if end > chain.computed]
        if not ends:
            return
        chains = [chain for chain, _ in ends]
        steps = _Steps()
        table = np.concatenate([self._rows(number, chain, end, steps) for number, (chain, end) in enumerate(ends)])
        while len(table):
            passes = -(-len(table) // self._max_rows)
            count = -(-len(table) // passes)
            try:
                self._run_pass(table[:count], chains, steps)
            except torch.OutOfMemoryError:
                if count == 1:
                    raise
                self._max_rows = count // 2
            else:
                table = table[count:]

    def _rows(self, number: int, chain: Chain, end: int, steps: _Steps) -> np.ndarray:
        first = chain.computed
        rows = np.zeros((end - first, _STEP + 1), np.int64)
        rows[:, [_CHAIN, _SLOT, _PROMPT, _FOLLOWING]] = number, chain.slot, chain.prompt_length, -1
        rows[:, _POSITION] = np.arange(first, end)
        rows[:, _TOKEN] = chain.tokens[first:end]
        if chain.scored:
            following = chain.tokens[chain.unscored : end + 1]
            rows[chain.unscored - 1 - first :][: len(following), _FOLLOWING] = following
        if end > chain.captured:
            assigned = self._cut(chain, end, steps)
            rows[-len(assigned) :, _STEP] = assigned
        chain.computed = end
        return rows

    def _cut(self, chain: Chain, end: int, steps: _Steps) -> list[int]:
        """Assigns each token that is still to be captured to a step."""
        flags = self._runner.model.cutter.flags
        tokens = chain.tokens
        assigned = []
        steps.add_open_step(chain)
        for position in range(chain.captured, end):
            length = position - chain.starts[-1]
            written = position - chain.prompt_length
            if begins_step(flags[tokens[position - 1]], flags[tokens[position]], length, written, bool(chain.closed)):
                chain.starts.append(position)
                steps.add_open_step(chain)
            assigned.append(len(steps.owners) - 1)
        chain.captured = end
        return assigned

    def _run_pass(self, table: np.ndarray, chains: list[Chain], steps: _Steps) -> None:
        runner = self._runner
        recorder = runner.recorder
        present, step_of_row = np.unique(table[:, _STEP], return_inverse=True)
        edges = np.array([steps.edges[step] for step in present])[step_of_row]
        columns = table[:, _SLOT], table[:, _POSITION], table[:, _PROMPT], edges
        rows = Rows(*(runner.tensor(column, torch.int32) for column in columns))
        tables = runner.tensor(self._blocks.tables[:, : pages_for(table[:, _POSITION].max() + 1)], torch.int32)
        batch = runner.batch(tables, rows, capture=bool(present.any()), decoding=False)

        (scored,) = np.nonzero(table[:, _FOLLOWING] >= 0)
        tokens = runner.tensor(table[:, _TOKEN], torch.long)
        scores = []
        if len(scored):
            logits = runner.model.logits(batch, tokens, runner.tensor(scored, torch.long))
            given = runner.tensor(table[scored, _FOLLOWING], torch.long)
            scores = choose(logits, given, torch.zeros_like(given), torch.zeros_like(given), 1.0)[:, 1:].tolist()
        else:
            # Keys and values are needed at every depth only by a chain whose logits will be.
            whole = any(chain.scored for chain in chains)
            runner.model.read(batch, tokens, runner.model.shape.blocks if whole else max(batch.statistics, default=0))

        if present.any():
            sums = recorder.features.new_zeros(len(present), recorder.features.shape[1])
            sums.index_add_(0, runner.tensor(step_of_row, torch.long), recorder.features[: len(table)])
            if recorder.capture.tokens or recorder.capture.maps:
                captured = np.flatnonzero(table[:, _STEP]).tolist()
                owners = [(row, chains[table[row, _CHAIN]], table[row, _POSITION]) for row in captured]
                recorder.add_tokens(owners, batch.maps)
            recorder.add_steps(sums, [steps.owners[step] for step in present])
        for number, token_scores in zip(table[scored, _CHAIN], scores, strict=True):
            chains[number].scores += token_scores
        runner.rows_computed += len(table)
