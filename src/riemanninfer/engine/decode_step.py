"""One token for every chain. Shapes are fixed and the host reads nothing, so the step can be a CUDA graph."""

from typing import NamedTuple

import torch
from torch import Tensor

from riemanninfer.engine.batch import Batch, Rows
from riemanninfer.engine.logits import choose, uniform
from riemanninfer.engine.runner import ModelRunner
from riemanninfer.engine.steps import begins_step

# What became of a row in one step.
IDLE, WROTE, FINISHED, CUT = range(4)


class Cursors(NamedTuple):
    """Where each chain is. All are int64 [rows], and a row of zeros is idle."""

    alive: Tensor
    slot: Tensor
    position: Tensor  # of `token`, which is fed next
    token: Tensor
    previous: Tensor
    prompt_length: Tensor
    limit: Tensor
    captured: Tensor
    closed: Tensor
    seed: Tensor
    step: Tensor
    step_start: Tensor
    mask: Tensor  # 1 + its row of `DecodeState.masks`, or 0


class DecodeState(NamedTuple):
    """All that a step reads and writes, in place, apart from the cache and the recorder's cells."""

    cursors: Tensor  # [Cursors, rows]
    temperature: Tensor  # [rows]
    edges: Tensor  # [rows, LAGS]
    given: Tensor  # [rows, burst]: the next tokens where they are known, and -1 where they are to be chosen
    tables: Tensor  # [slots + 1, pages]
    masks: Tensor  # [constrained rows, vocabulary]
    masked_rows: Tensor  # [constrained rows]
    tick: Tensor  # [1]: steps so far in this burst
    log: Tensor  # [rows, burst, 5]: what became of the row, the next token, and its scores


class DecodeStep:
    def __init__(self, runner: ModelRunner):
        self._runner = runner
        self._flags = runner.tensor(runner.model.cutter.flags, torch.int8)
        self._is_end = torch.zeros_like(self._flags, dtype=torch.bool)
        self._is_end[[token for token in runner.model.end_tokens if 0 <= token < len(self._flags)]] = True

    def __call__(self, state: DecodeState) -> Batch:
        runner = self._runner
        at = Cursors(*state.cursors)
        alive = at.alive > 0
        self._cut(at, alive, state.edges)

        slots = torch.where(alive, at.slot, runner.limits.max_chains)
        rows = Rows(slots.int(), (at.position * alive).int(), at.prompt_length.clamp(min=1).int(), state.edges)
        batch = runner.batch(state.tables, rows, capture=True, decoding=True)
        logits = runner.model.logits(batch, at.token)

        cells = runner.recorder.cells
        cell = torch.where(alive & (at.position >= at.captured), 2 * at.slot + at.step % 2, len(cells) - 1)
        cells.index_add_(0, cell, runner.recorder.features[: len(cell)])

        given = state.given.index_select(1, state.tick)[:, 0]
        forced = torch.where(given >= 0, given, _constrained(logits, state, at))
        choices = choose(logits, forced, state.temperature, uniform(at.seed, at.position), runner.top_p)
        token = choices[:, 0].long()
        outcome = torch.where(self._is_end[token] & (given < 0), FINISHED, WROTE)
        outcome = torch.where(at.position + 1 >= at.limit, CUT, outcome) * alive
        state.log.index_copy_(1, state.tick, torch.cat([outcome[:, None].float(), choices], 1)[:, None])

        state.tick.add_(1)
        at.alive.copy_(outcome == WROTE)
        at.position.add_(at.alive)
        at.previous.copy_(at.token)
        at.token.copy_(token)
        return batch

    def _cut(self, at: Cursors, alive: Tensor, edges: Tensor) -> None:
        """Opens a step at each token that begins one."""
        length = at.position - at.step_start
        written = at.position - at.prompt_length
        begins = alive & begins_step(self._flags[at.previous], self._flags[at.token], length, written, at.closed)
        start = at.position[:, None].int()
        shifted = torch.where((written == 0)[:, None], start, torch.cat([start, edges[:, :-2]], 1))
        edges[:, :-1] = torch.where(begins[:, None], shifted, edges[:, :-1])
        at.step.add_(begins)
        at.step_start.copy_(torch.where(begins, at.position, at.step_start))


def _constrained(logits: Tensor, state: DecodeState, at: Cursors) -> Tensor:
    """[rows]: the likeliest token that the row's mask allows, or -1 if it has no mask."""
    best = logits[state.masked_rows].masked_fill(~state.masks, -torch.inf).argmax(1)
    return torch.nn.functional.pad(best, (1, 0), value=-1)[at.mask]
