"""Where one reasoning step ends and the next begins, decided token by token."""

from functools import lru_cache
from typing import Any

MIN_STEP_TOKENS = 8
MAX_STEP_TOKENS = 64
# Both bounds rise along a long chain, by a token in this many, so that its steps grow only with the log of its length.
GROWTH = 32

_SOLID, _SPACED, _LINE_END, _SENTENCE_END = 1, 2, 4, 8


def begins_step(before: Any, token: Any, step_length: Any, written: Any, closed: Any) -> Any:
    """From two tokens' `StepCutter.flags`, for numbers or tensors alike.

    The first token that is written begins a step. That ends with its line or sentence, unless it would be very short or
    has grown very long. All that follows once a chain is `closed` is one step.
    """
    after_sentence = (before & _SENTENCE_END > 0) & (token & _SPACED > 0)
    is_break = (token & _SOLID > 0) & ((before & _LINE_END > 0) | after_sentence)
    rise = written // GROWTH - MIN_STEP_TOKENS
    length = step_length - rise * (rise > 0)
    is_due = (length >= MIN_STEP_TOKENS) & (is_break | (length >= MAX_STEP_TOKENS))
    return (step_length > 0) & ((written == 0) | (is_due & (closed == 0)))


def _flags(piece: str) -> int:
    return (
        _SOLID * bool(piece.strip())
        | _SPACED * piece.startswith(" ")
        | _LINE_END * piece.rstrip(" ").endswith(("\n", "\u3002"))
        | _SENTENCE_END * piece.endswith((".", "!", "?"))
    )


class StepCutter:
    """`flags` [vocabulary] says how each token's text begins and ends."""

    def __init__(self, tokenizer: Any, vocabulary: int):
        self._backend = tokenizer.backend_tokenizer
        # Decoding after another token keeps the leading space that some tokenizers drop from the first.
        self._anchor = tokenizer.encode("a", add_special_tokens=False)
        self._skip = len(self._backend.decode(self._anchor))
        pieces = self._backend.decode_batch([[*self._anchor, token] for token in range(vocabulary)], False)
        self.flags = [_flags(piece[self._skip :]) for piece in pieces]

    def decode(self, tokens: list[int]) -> str:
        return self._backend.decode([*self._anchor, *tokens], False)[self._skip :]

    def texts(self, tokens: list[int], spans: list[tuple[int, int]]) -> tuple[str, ...]:
        """The text of each span. A span that ends inside a character gives its text to the next."""
        texts = []
        begin = spans[0][0]
        for _, end in spans:
            text = self.decode(tokens[begin:end])
            split = text.endswith("\ufffd") and end != spans[-1][1]
            texts.append("" if split else text)
            begin = begin if split else end
        return tuple(texts)


step_cutter = lru_cache(maxsize=1)(StepCutter)
