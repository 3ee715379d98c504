"""How much the engine takes on at once."""

from dataclasses import dataclass

import torch

from riemanninfer.engine.cache import page_bytes, pages_for
from riemanninfer.engine.hardware import free_memory
from riemanninfer.engine.model import Model
from riemanninfer.engine.steps import MIN_STEP_TOKENS

_SECONDS_IN_FLIGHT = 50
_USUAL_CHAIN_TOKENS = 128
_OPERATIONS_A_CORE = {"float32": 1e11, "bfloat16": 1.5e11, "int8": 3e11}


def _chains_on_cpu(model: Model) -> int:
    """A kill loses the chains in flight, so there are about a minute's worth.

    With fewer than 32 a pass waits for memory, and with more than 192 it only leaves the processor's cache.
    """
    operations = _SECONDS_IN_FLIGHT * _OPERATIONS_A_CORE[model.precision] * torch.get_num_threads()
    return max(32, min(192, int(operations / (2 * model.shape.parameters * _USUAL_CHAIN_TOKENS))))


@dataclass(frozen=True)
class Limits:
    """`burst` is how many tokens are decoded before the host looks in. At most one step can end in a burst.

    Chains are admitted until they have `prefill_passes` passes' worth of tokens to read. A CPU takes few, so that texts
    reuse one another's pages, and the first are written out while the next are read.
    """

    max_batch_tokens: int
    max_chains: int
    pages: int
    burst: int = 1
    prefill_passes: float = 8

    @classmethod
    def fitting(cls, model: Model, share: float = 1.0) -> "Limits":
        """Sized from `share` of the free memory."""
        page = page_bytes(model.shape, model.cache_dtype)
        longest = pages_for(model.shape.context)
        if model.device.type == "cuda":
            pages = int(0.65 * share * torch.cuda.mem_get_info(model.device)[0] / page)
            return cls(4096, 1024, min(pages, 1024 * longest), MIN_STEP_TOKENS)
        chains = _chains_on_cpu(model)
        pages = int(0.5 * share * free_memory() / page)
        return cls(384, chains, min(pages, chains * longest), prefill_passes=0.75)
