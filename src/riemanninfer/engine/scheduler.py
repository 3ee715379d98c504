"""Continuous batching: chains join as others end, take pages as they grow, and give way when pages run out."""

from collections import deque

from riemanninfer.engine.block_manager import BlockManager
from riemanninfer.engine.cache import PAGE, pages_for
from riemanninfer.engine.chain import Chain
from riemanninfer.engine.limits import Limits
from riemanninfer.engine.recorder import Recorder
from riemanninfer.errors import InputError

_LEAST_GROWTH = 128


class Scheduler:
    """`running` is oldest first. A chain that has ended stays there for one more step, in case it is extended."""

    def __init__(self, limits: Limits, context: int, recorder: Recorder):
        self.waiting: deque[Chain] = deque()
        self.running: list[Chain] = []
        self.blocks = BlockManager(limits.pages, limits.max_chains, min(context, limits.pages * PAGE))
        self._limits = limits
        self._recorder = recorder
        self._free_slots = list(reversed(range(limits.max_chains)))

    def schedule(self, finished: list[Chain]) -> list[Chain]:
        """Finds pages for the next burst, and returns the chains that join it."""
        if finished:
            leaving = set(finished)
            self._free_slots += [chain.slot for chain in self.running if chain in leaving]
            self.running = [chain for chain in self.running if chain not in leaving]
        # Finished chains keep their pages for as long as they can, since a new chain may have the same prompt.
        self._grow(finished)
        admitted = self._admit(finished)
        self._release(finished)
        return admitted

    def _release(self, finished: list[Chain]) -> None:
        while finished:
            self.blocks.release(finished.pop())

    def _grow(self, finished: list[Chain]) -> None:
        burst = self._limits.burst
        for chain in [chain for chain in self.running if chain.computed + burst > len(chain.pages) * PAGE]:
            tokens = min(chain.computed + burst, chain.limit)
            while chain.pages and not chain.ending:
                if pages_for(tokens) - len(chain.pages) <= self.blocks.free:
                    self.blocks.grow(chain, tokens)
                    break
                if finished:
                    self._release(finished)
                else:
                    self._preempt(next(other for other in reversed(self.running) if not other.ending))

    def _preempt(self, chain: Chain) -> None:
        """It keeps its tokens and features, and its keys and values are computed again when it has room."""
        self._recorder.take_open_step(chain)
        self.blocks.release(chain)
        self._free_slots.append(chain.slot)
        self.running.remove(chain)
        self.waiting.appendleft(chain)

    def _admit(self, finished: list[Chain]) -> list[Chain]:
        admitted: list[Chain] = []
        if not self.waiting or not self._free_slots:
            return admitted
        budget = self._limits.prefill_passes * self._limits.max_batch_tokens
        headroom = sum(map(_growth, self.running)) // PAGE
        while self.waiting and self._free_slots and budget > 0:
            chain = self.waiting[0]
            cached = self.blocks.cached(chain)
            tokens = max(len(chain.tokens), min(len(chain.tokens) - 1 + self._limits.burst, chain.limit))
            needed = pages_for(tokens) - min(len(cached), (chain.prompt_length - 1) // PAGE)
            growth = _growth(chain) // PAGE
            if needed + (headroom + growth if self.running else 0) > self.blocks.free:
                if finished:
                    self._release(finished)
                    continue
                if self.running:
                    break
                chain.failure = InputError(f"it needs {tokens} tokens and free memory holds {self.blocks.free * PAGE}")
                return [self.waiting.popleft()]
            chain.slot = self._free_slots.pop()
            self.blocks.allocate(chain, cached, tokens)
            self.running.append(self.waiting.popleft())
            admitted.append(chain)
            budget -= len(chain.tokens) - chain.computed
            headroom += growth
        return admitted


def _growth(chain: Chain) -> int:
    """Tokens to leave room for, so that preemption is rare: a chain may well double in length."""
    likely = max(_LEAST_GROWTH, len(chain.tokens) - chain.prompt_length)
    return 0 if chain.ending else max(0, min(likely, chain.limit - len(chain.tokens)))
