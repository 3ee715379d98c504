"""Puts the right result in place of a wrong one while a chain is written, so that the chain goes on from it."""

import re
from bisect import bisect_right
from typing import TYPE_CHECKING

from riemanninfer.engine.chain import Chain
from riemanninfer.problems.arithmetic import wrong_sums
from riemanninfer.problems.problem import Problem
from riemanninfer.settings import Settings

if TYPE_CHECKING:
    from riemanninfer.engine.engine import Engine

_LOOK_BACK = 96  # tokens, for the start of a line that began in an earlier step
_MOST_DISCARDED = 256
# Such a question may quote a wrong sum on purpose, or give the signs and digits another meaning.
_OWN_RULES = re.compile(r"[=*_]|\bmod|\bbase\b|binary|octal|hexadecimal|\bdefin|operat|clock", re.IGNORECASE)


def are_corrected(problem: Problem, settings: Settings) -> bool:
    """A model that thinks checks its own sums, and text that was written elsewhere is only read."""
    is_ours = not (problem.candidates or settings.endpoint or settings.thinking == "on")
    if not (settings.correct_sums and is_ours and problem.kind == "math"):
        return False
    asked = [settings.system, settings.prompt, problem.question, *(turn.content for turn in problem.history)]
    return not _OWN_RULES.search(" ".join(filter(None, asked)))


def correct(engine: "Engine", chain: Chain) -> bool:
    """Rewrites the first wrong result in the steps that have just ended, and says whether there was one."""
    decode = engine.model.cutter.decode
    end = len(chain.tokens) if chain.ending else chain.starts[-1]
    latest = max(chain.prompt_length, chain.starts[-2:][0])
    if chain.discarded >= _MOST_DISCARDED or "=" not in (new := decode(chain.tokens[latest:end])):
        return False
    first = max(chain.prompt_length, latest - _LOOK_BACK)
    before, line_break, begun = decode(chain.tokens[first:latest]).rpartition("\n")
    if not line_break and first > chain.prompt_length:
        return False
    text = begun + new
    # Unless the chain has finished, a result at the very end may have more digits to come.
    last = len(text) - (chain.ending != "finished")
    wrong = next((found for found in wrong_sums(text) if found.end <= last and not found.corrected), None)
    if wrong is None:
        return False

    def read_to(position: int) -> str:
        return decode(chain.tokens[first:position])

    def token_at(character: int) -> int:
        offset = len(before + line_break) + character
        return first - 1 + bisect_right(range(first, end + 1), offset, key=lambda position: len(read_to(position)))

    # The character before the result may join its first token. The token after it stays, so that no digit is added.
    start = token_at(wrong.start - 1)
    kept = read_to(start)
    whole = read_to(token_at(wrong.end) + 1).removeprefix(before + line_break)
    mended = before + line_break + whole[: wrong.start] + wrong.right + whole[wrong.end :]
    tokens = engine.model.tokenization.continuation(mended.removeprefix(kept), after=kept)
    if not mended.startswith(kept) or start + len(tokens) >= chain.limit:
        return False
    engine.rewrite(chain, start, tokens)
    return True
