"""The engine: reads and writes many chains at once, and captures their features as it goes."""

from bisect import bisect_right
from types import ModuleType

import torch

from riemanninfer.engine.attention import choose_backend
from riemanninfer.engine.cache import PAGE
from riemanninfer.engine.chain import Chain, Constraint
from riemanninfer.engine.decoder import Decoder
from riemanninfer.engine.hardware import free_memory
from riemanninfer.engine.limits import Limits
from riemanninfer.engine.model import Model
from riemanninfer.engine.prefill import Prefill
from riemanninfer.engine.recorder import Capture
from riemanninfer.engine.runner import ModelRunner
from riemanninfer.engine.scheduler import Scheduler
from riemanninfer.errors import InputError
from riemanninfer.trace import Ending, Trace

_COPIES_OF_MAPS = 3  # in the chain, in its trace, and on the way to storage


class Engine:
    """`add` chains, then call `step` while `busy`."""

    @torch.inference_mode()
    def __init__(
        self,
        model: Model,
        capture: Capture,
        limits: Limits | None = None,
        top_p: float = 1.0,
        backend: ModuleType | None = None,
        graphs: bool | None = None,
    ):
        backend = backend or choose_backend(model.device, model.shape.head_width, capture.maps)
        self.model = model
        self.limits = limits or Limits.fitting(model)
        self.runner = ModelRunner(model, capture, self.limits, backend, top_p)
        self._recorder = self.runner.recorder
        self.scheduler = Scheduler(self.limits, model.shape.context, self._recorder)
        self._prefill = Prefill(self.runner, self.scheduler.blocks)
        self._decoder = Decoder(self.runner, self.scheduler.blocks, backend.GRAPHABLE if graphs is None else graphs)
        self._ended: list[Chain] = []  # since the last step
        self._finished: list[Chain] = []  # returned by the last step, and still holding pages

    @property
    def busy(self) -> bool:
        return bool(self.scheduler.waiting or self._ended) or any(not chain.ending for chain in self.scheduler.running)

    @property
    def has_room(self) -> bool:
        """Whether the next step could use more chains than there are. Maps are kept for one record at a time."""
        if self._recorder.capture.maps:
            return not self.busy
        return len(self.scheduler.waiting) <= self.limits.max_chains - len(self.scheduler.running) + len(self._finished)

    def check(self, chains: list[Chain]) -> None:
        """Refuses chains that cannot fit, before any work on them."""
        for chain in chains:
            tokens = max(len(chain.tokens), chain.limit)
            if tokens > self.model.shape.context:
                raise InputError(f"it needs {tokens} tokens and the model's context holds {self.model.shape.context}")
            if len(chain.tokens) > self.limits.pages * PAGE:
                raise InputError(
                    f"it needs {len(chain.tokens)} tokens and free memory holds {self.limits.pages * PAGE}"
                )
        if self._recorder.capture.maps:
            pairs = sum(max(len(chain.tokens), chain.limit) ** 2 - chain.captured**2 for chain in chains) / 2
            size = _COPIES_OF_MAPS * 4 * pairs * self.model.shape.heads * len(self._recorder.capture.layers)
            if size > free_memory():
                raise InputError(
                    f"its attention maps need {size / 1e9:.1f} GB and {free_memory() / 1e9:.1f} GB of memory is free: "
                    "keep fewer --layers or tokens"
                )

    def add(self, chains: list[Chain]) -> None:
        self.check(chains)
        self.scheduler.waiting += chains

    def stop(self, chain: Chain, ending: Ending = "pruned") -> None:
        """Ends a chain at its last finished step, so that where it ends does not depend on when the host looked in."""
        if chain.ending:
            return
        if chain.pages:
            self._recorder.discard(chain)
        else:
            self.scheduler.waiting.remove(chain)
        if len(chain.starts) > 1:
            chain.truncate(len(chain.starts) - 1)
        chain.ending = ending
        self._ended.append(chain)

    def extend(self, chain: Chain, tokens: list[int], budget: int, constraint: Constraint | None = None) -> None:
        """From `on_end`: reopens the chain for `tokens` and a greedy reply. All extensions make one last step."""
        if not chain.closed:
            chain.closed = chain.ending
            if chain.captured > chain.starts[-1]:
                chain.starts.append(chain.captured)
        self._reopen(chain, tokens)
        chain.reply_start = len(chain.tokens)
        chain.limit = min(len(chain.tokens) + budget, self.model.shape.context)
        chain.constraint = constraint
        chain.temperature = 0.0

    @torch.inference_mode()
    def rewrite(self, chain: Chain, position: int, tokens: list[int]) -> None:
        """From `on_step` or `on_end`: the chain goes on from `tokens`, in place of what it wrote from `position`."""
        step = bisect_right(chain.starts, position) - 1
        # Features are summed by step, so the whole step is fed again.
        given = chain.tokens[chain.starts[step] : position] + tokens
        chain.discarded += len(chain.tokens) - chain.starts[step]
        self._recorder.discard(chain)
        self._recorder.send()
        self._recorder.receive()
        chain.truncate(step)
        self._reopen(chain, given)

    def _reopen(self, chain: Chain, given: list[int]) -> None:
        # The last token is fed again, uncaptured, for the logits that score the first of the new ones.
        chain.computed = len(chain.tokens) - 1
        chain.tokens += given
        chain.spent += len(given)
        chain.ending = None

    @torch.inference_mode()
    def trace(self, chain: Chain) -> Trace:
        return self._recorder.trace(chain)

    @torch.inference_mode()
    def step(self) -> list[Chain]:
        """Takes in the last burst, starts the next, and returns the chains that have finished.

        On a GPU the next burst is still running when this returns, so the caller's own work costs it nothing.
        """
        for chain, began_step, ending in self._decoder.collect():
            discarded = chain.discarded
            # A step counts as ended before its chain unless both ended with the same token.
            if began_step and chain.on_step and not (ending and chain.starts[-1] == chain.captured - 1):
                chain.on_step(chain)
            if ending and not chain.ending and chain.discarded == discarded:
                self._recorder.take_open_step(chain)
                self._end(chain, ending)

        admitted = self.scheduler.schedule(self._finished)
        self._recorder.send()
        self._prefill.run([chain for chain in admitted if not chain.failure])
        for chain in admitted:
            if chain.failure or not chain.limit:
                self._end(chain, "pruned" if chain.failure else "finished")
        if writing := [chain for chain in self.scheduler.running if not chain.ending]:
            self._decoder.launch(writing)

        self._recorder.receive()
        ended = self._ended
        self._ended = []
        for chain in ended:
            if chain.on_end and chain.ending != "pruned":
                chain.on_end(chain)
        self._finished = [chain for chain in ended if chain.ending]
        return list(self._finished)

    def _end(self, chain: Chain, ending: Ending) -> None:
        chain.ending = ending
        self._ended.append(chain)
