"""What a question's chains have written so far. After a kill it is read again, which is faster than writing it."""

import time
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    from riemanninfer.engine.chain import Chain


class Written(TypedDict):
    tokens: list[int]
    discarded: int


class Unfinished:
    """`saved` is an earlier `written`. Random numbers go by position, so a chain goes on as it would have."""

    def __init__(self, saved: dict[str, Written] | None = None):
        self._saved = saved or {}
        self._chains: list[Chain] = []
        self._began: float | None = None

    @property
    def seconds(self) -> float:
        """For how long its chains have been in flight."""
        return 0 if self._began is None else time.monotonic() - self._began

    def resume(self, chains: list["Chain"]) -> None:
        """Gives new chains whatever they had written."""
        self._began = self._began or time.monotonic()
        self._chains += chains
        for chain in chains:
            saved = self._saved.get(chain.stream)
            had = len(chain.written)
            if saved and saved["tokens"][:had] == chain.written:
                chain.tokens += saved["tokens"][had:]
                chain.discarded = saved["discarded"]
                chain.spent += len(chain.written) - had + chain.discarded

    def written(self) -> dict[str, Written]:
        """By random stream, without any request for the answer, which would be made again."""
        found = dict(self._saved)
        for chain in list(self._chains):
            tokens = chain.written
            if chain.closed:
                tokens = tokens[: max(0, chain.starts[-1] - chain.prompt_length)]
            found[chain.stream] = Written(tokens=tokens, discarded=chain.discarded)
        return found
