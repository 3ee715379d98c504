"""Puts one problem to the model, and sees that every chain ends with an answer."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from riemanninfer.engine.chain import Chain
from riemanninfer.engine.driver import Job
from riemanninfer.engine.engine import Engine
from riemanninfer.errors import InputError
from riemanninfer.problems import closing, thought
from riemanninfer.problems.problem import Problem
from riemanninfer.problems.schema import SchemaProblem
from riemanninfer.sampling import loops, sums
from riemanninfer.sampling.prompts import conversation
from riemanninfer.sampling.unfinished import Unfinished
from riemanninfer.settings import Settings
from riemanninfer.trace import Trace

_REPLY_TOKENS = 32
_CLOSING_ROOM = 64


def room_to_write(prompt_length: int, context: int) -> int:
    """Tokens that a chain may have and still be asked for its answer. A prompt that leaves none is refused."""
    room = context - _CLOSING_ROOM - prompt_length
    if room <= 0:
        raise InputError(f"its prompt has {prompt_length} tokens and the model's context holds {context}")
    return room


class Sampler:
    """`settings` are those that `defaults.for_model` gave."""

    def __init__(self, engine: Engine, problem: Problem, settings: Settings, unfinished: Unfinished | None = None):
        assert settings.max_new_tokens and settings.temperature is not None
        self.problem = replace(problem, answer=None)  # nothing that steers sampling may see the gold answer
        self.settings = settings
        self._engine = engine
        self._tokenization = engine.model.tokenization
        self._temperature = settings.temperature
        self._prompt = self._tokenization.prompt(conversation(problem, settings), settings.thinking == "on")
        self._opens_thought = self._tokenization.opens_thought(self._prompt)
        self._name = f"{settings.seed}/{hashlib.sha256(repr(self._prompt).encode()).hexdigest()}"
        self._chains: list[Chain] = []
        self._unfinished = unfinished or Unfinished()
        self._corrects_sums = sums.are_corrected(problem, settings)

        room = room_to_write(len(self._prompt), engine.model.shape.context)
        if isinstance(problem, SchemaProblem):
            room = (room + 1) // 2  # the JSON may be as long again as the reasoning
        self._max_new_tokens = settings.max_new_tokens
        self._limit = len(self._prompt) + min(settings.max_new_tokens, room)

    def sample(self, index: int, on_step: Callable[[Chain], None] | None = None) -> Chain:
        """`on_step` is called when a step of the chain has ended and the chain has not. It may `stop` the chain."""
        chain = Chain(list(self._prompt), len(self._prompt), stream=f"{self._name}/{index}")
        return self._prepared(chain, on_step)

    def greedy(self) -> Chain:
        chain = self.sample(-1)
        chain.temperature = 0.0
        chain.role = "greedy"
        return chain

    def fork(self, parent: int, step: int, attempt: int) -> Chain:
        """A chain that writes again, from `step` on, the one that was run as number `parent`."""
        chain = self._chains[parent].fork(step, f"{self._name}/refined/{attempt}")
        chain.role = "refined"
        return self._prepared(chain, None)

    def run(self, chains: list[Chain]) -> Job:
        """Writes the chains together."""
        self._chains += chains
        self._unfinished.resume(chains)
        yield chains
        for chain in chains:
            chain.on_step = chain.on_end = None  # with this cycle, their features would wait for the garbage collector
        return [self.trace(chain) for chain in chains]

    def trace(self, chain: Chain) -> Trace:
        return self._engine.trace(chain)

    def stop(self, chain: Chain) -> None:
        self._engine.stop(chain)

    def _prepared(self, chain: Chain, on_step: Callable[[Chain], None] | None) -> Chain:
        chain.limit = self._limit
        chain.temperature = self._temperature
        chain.on_step = partial(self._on_step, on_step)
        chain.on_end = self._on_end
        return chain

    def _is_corrected(self, chain: Chain) -> bool:
        """What is decoded greedily stays the model's own: the baseline, and a reply to a request for the answer."""
        is_sampled = chain.temperature > 0 and chain.ending != "looped"
        return self._corrects_sums and is_sampled and sums.correct(self._engine, chain)

    def _on_step(self, on_step: Callable[[Chain], None] | None, chain: Chain) -> None:
        if self._is_corrected(chain):
            return
        start, end = chain.starts[-2:]
        first = chain.prompt_length
        # Looked for a few times in each tail's length, which is often enough.
        is_due = (start - first) * 2 // loops.TAIL < (end - first) * 2 // loops.TAIL
        if is_due and loops.is_looping(chain.tokens[first:end]):
            self._engine.stop(chain, "looped")
        elif on_step and end > first:
            on_step(chain)

    def _on_end(self, chain: Chain) -> None:
        """Asks for the answer of a chain that was cut off or gave none, so that no stray number votes."""
        if self._is_corrected(chain):
            return
        if chain.closed:
            if chain.constraint and not isinstance(self.problem, SchemaProblem):
                self._engine.extend(chain, self._tokenization.continuation(closing.after_option(self.problem)), 0)
            return
        text = thought.OPEN * self._opens_thought + self._engine.model.cutter.decode(chain.written)
        if chain.ending == "finished" and closing.states_answer(text, self.problem):
            return
        request = closing.request(self.problem, in_thought=thought.reply_of(text) is None)
        tokens = self._tokenization.continuation(request)
        if isinstance(self.problem, SchemaProblem):
            constraint = self.problem.schema.constraint(self._engine.model.vocabulary)
            self._engine.extend(chain, tokens, self._max_new_tokens, constraint)
        elif options := closing.options(self.problem):
            allowed = np.zeros(self._engine.model.vocabulary, bool)
            allowed[[self._tokenization.continuation(option, after=request)[0] for option in options]] = True
            self._engine.extend(chain, tokens, 1, lambda reply: allowed)
        else:
            self._engine.extend(chain, tokens, _REPLY_TOKENS)
