"""Puts one problem to the model: chains to sample, to prune as they are written, and to resample from a step."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from riemanninfer.engine.chain import Chain
from riemanninfer.engine.driver import Job
from riemanninfer.engine.scheduler import CLOSING_ROOM, Engine
from riemanninfer.planning import adaptive
from riemanninfer.planning.ballot import Ballot
from riemanninfer.planning.outcome import voters
from riemanninfer.planning.plan import plan
from riemanninfer.planning.planner import Planner
from riemanninfer.problems.answers import extract_answer
from riemanninfer.problems.problem import Problem
from riemanninfer.problems.prompts import CLOSING, conversation
from riemanninfer.settings import Settings
from riemanninfer.trace import Trace

_CLOSING_REPLY_TOKENS = 12


class Asker:
    def __init__(self, engine: Engine, problem: Problem, settings: Settings):
        # Without its gold answer, which nothing that steers sampling may see.
        self._engine, self._problem, self._settings = engine, replace(problem, answer=None), settings
        self._prompt = engine.model.prompt(conversation(problem, settings.prompt, settings.shots))
        self._name = f"{settings.seed}/{hashlib.sha256(repr(self._prompt).encode()).hexdigest()}"
        self._chains: list[Chain] = []

    def answer(self, planner: Planner | None) -> Job:
        """`planner` is needed for adaptive sampling and refinement."""
        settings = self._settings
        self._engine.check(len(self._prompt) + settings.max_new_tokens + CLOSING_ROOM)
        if planner and settings.adaptive:
            traces = yield from self._adaptively(planner)
        else:
            traces = yield from self._run(
                [*map(self._sample, range(settings.samples)), *[self._greedy()] * settings.greedy]
            )
        for attempt in range(settings.refine if planner else 0):
            assert planner
            traces += yield from self._refine(planner, traces, attempt)
        return traces

    def _sample(self, index: int) -> Chain:
        length, settings = len(self._prompt), self._settings
        limit, stream = length + settings.max_new_tokens, f"{self._name}/{index}"
        return Chain(list(self._prompt), length, limit, settings.temperature, stream, watch=self._close)

    def _greedy(self) -> Chain:
        return replace(self._sample(-1), temperature=0.0, role="greedy")

    def _run(self, chains: list[Chain]) -> Job:
        self._chains += chains
        yield [self._engine.add(chain) for chain in chains]
        return [self._engine.recorder.trace(chain) for chain in chains]

    def _close(self, chain: Chain) -> None:
        """Asks for the answer of a chain that was cut off or gave none, so that no stray number votes."""
        model, problem = self._engine.model, self._problem
        if chain.ending == "cut" or (
            chain.ending == "finished"
            and extract_answer(model.tokenizer.decode(chain.written), problem.kind, problem.choices) is None
        ):
            self._engine.extend(chain, model.encode(CLOSING), _CLOSING_REPLY_TOKENS)

    def _pruner(self, planner: Planner, ceiling: float) -> Callable[[Chain], None]:
        judged = 1

        def watch(chain: Chain) -> None:
            nonlocal judged
            if not chain.ending and len(chain.steps) > judged:
                judged = len(chain.steps)
                course = adaptive.course(planner, self._problem.question, self._engine.recorder.trace(chain))
                if course.so_far[-1] > ceiling:
                    self._engine.stop(chain)
            self._close(chain)

        return watch

    def _adaptively(self, planner: Planner) -> Job:
        samples = self._settings.samples
        traces = yield from self._run([self._greedy(), self._sample(0)][:samples])
        while len(traces) < samples:
            ballot = Ballot.of(self._problem, [trace for trace in traces if trace.ending != "pruned"])
            finished = list(map(partial(adaptive.course, planner, ballot.question), ballot.traces))
            if adaptive.is_settled(planner, finished, ballot.labels, [trace.spent for trace in traces], samples):
                break
            watch = self._pruner(planner, adaptive.ceiling(finished, ballot.labels))
            traces += yield from self._run(
                [replace(self._sample(len(traces) - 1), watch=watch, donor=self._chains[-1])]
            )
        return traces

    def _refine(self, planner: Planner, traces: list[Trace], attempt: int) -> Job:
        """Writes the planned path again from just before its costliest step."""
        ballot, drawn, _ = voters(planner, Ballot.of(self._problem, traces))
        planned = plan(planner, ballot, drawn)
        if not planned.path:
            return []
        nodes = planned.terrain.nodes
        node = planned.path[int(planned.step_work[planned.path].argmax())]
        trace = ballot.traces[nodes.chain[node]]
        step = min(
            int(np.sum(nodes.chain[: node + 1] == nodes.chain[node])), len(trace.step_lengths) - 1 - trace.closed
        )
        parent = next(chain for chain, other in zip(self._chains, traces, strict=True) if other is trace)
        child = parent.fork(max(1, step), f"{self._name}/refined/{attempt}")
        child.limit = len(self._prompt) + self._settings.max_new_tokens
        child.temperature, child.role, child.watch = self._settings.temperature, "refined", self._close
        return (yield from self._run([child]))
