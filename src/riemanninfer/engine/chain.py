"""A chain while the engine works on it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from riemanninfer.errors import InputError
from riemanninfer.trace import LAGS, TOKEN_SCORES, Ending, Role

# From the tokens of a reply so far, a mask [vocabulary] of those that may follow. It may be asked the same twice.
Constraint = Callable[[list[int]], np.ndarray]

_SCORES = len(TOKEN_SCORES)


@dataclass(eq=False)
class Chain:
    """Tokens past the first `prompt_length` are read if given. The model then writes until there are `limit`."""

    tokens: list[int]
    prompt_length: int
    limit: int = 0
    temperature: float = 0.0
    stream: str = ""  # names the chain's own random numbers
    role: Role = "sample"
    scored: bool = True
    on_step: "Callable[[Chain], None] | None" = None  # called when a step has ended, and may stop the chain
    on_end: "Callable[[Chain], None] | None" = None  # may extend the chain

    ending: Ending | None = None
    failure: InputError | None = None
    spent: int = 0
    discarded: int = 0  # tokens that were written and then replaced. They count as spent
    closed: Ending | None = None  # how it had ended when it was first extended
    constraint: Constraint | None = None
    reply_start: int = 0  # the position from which `constraint` holds

    scores: list[float] = field(default_factory=lambda: [np.nan] * _SCORES)  # each token's, end to end
    starts: list[int] = field(default_factory=list)  # of every step so far, the open one too
    sums: dict[int, np.ndarray] = field(default_factory=dict)  # packed features, summed over the step at each start
    rows: list[np.ndarray] = field(default_factory=list)  # packed features of tokens, some at a time
    maps: list[np.ndarray] = field(default_factory=list)

    slot: int = -1  # its row of the block tables, while it runs
    pages: list[int] = field(default_factory=list)
    computed: int = 0  # tokens whose keys and values are in `pages`
    captured: int = 0  # the position from which features are still to be captured

    def __post_init__(self) -> None:
        self.captured = self.prompt_length - 1
        self.starts = [self.captured]
        self.spent = len(self.tokens) - self.prompt_length

    @cached_property
    def seed(self) -> int:
        return int.from_bytes(hashlib.blake2b(self.stream.encode(), digest_size=8).digest(), signed=True)

    @property
    def written(self) -> list[int]:
        return self.tokens[self.prompt_length :]

    @property
    def unscored(self) -> int:
        """The position of the first token that has no scores yet."""
        return self.prompt_length - 1 + len(self.scores) // _SCORES

    @property
    def step_spans(self) -> list[tuple[int, int]]:
        """Start and end positions of the finished steps. The open one is finished once the chain is."""
        is_whole = self.ending and self.captured > self.starts[-1]
        return list(pairwise([*self.starts, self.captured] if is_whole else self.starts))

    def lag_edges(self) -> list[int]:
        """The starts of the latest steps, newest first, then 1: the position after the sink."""
        recent = self.starts[: max(0, len(self.starts) - LAGS) : -1]
        return recent + [recent[-1] if recent else max(1, self.starts[0])] * (LAGS - 1 - len(recent)) + [1]

    def truncate(self, step: int) -> None:
        """Forgets everything from the start of `step` on. Step 1 is the first after the prompt."""
        end = [*self.starts, self.captured][step]
        kept = end - self.prompt_length + 1
        self.tokens = self.tokens[:end]
        self.scores = self.scores[: _SCORES * kept]
        self.rows = [np.concatenate(self.rows)[:kept]] if self.rows else []
        self.maps = self.maps[:kept]
        self.starts = [*self.starts[:step], end]
        self.sums = {start: total for start, total in self.sums.items() if start < end}
        self.captured = end
        self.computed = min(self.computed, end)

    def fork(self, step: int, stream: str) -> "Chain":
        """A chain with the same steps before `step`, which it writes afresh."""
        if not 1 <= step <= len(self.step_spans):
            raise ValueError(f"cannot fork at step {step} of a chain with {len(self.step_spans)} finished steps")
        child = Chain(self.tokens, self.prompt_length, self.limit, self.temperature, stream)
        for name in ("scores", "rows", "maps", "starts", "sums", "captured"):
            setattr(child, name, getattr(self, name))
        child.truncate(step)
        child.spent = 0
        return child
