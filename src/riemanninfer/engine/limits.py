"""How much the engine takes on at once."""

from dataclasses import dataclass

import torch

from riemanninfer.engine.cache import page_bytes, pages_for
from riemanninfer.engine.checkpoint import ModelConfig
from riemanninfer.engine.hardware import free_memory
from riemanninfer.engine.model import Model
from riemanninfer.engine.steps import MIN_STEP_TOKENS

_SECONDS_IN_FLIGHT = 50
_USUAL_CHAIN_TOKENS = 128
_OPERATIONS_A_CORE = {"float32": 1e11, "bfloat16": 1.5e11, "int8": 3e11}
_FEATURE_COPIES = 4  # a chain's two cells, and a finished step and a prompt's on their way to the host
_LOGIT_COPIES = 8  # in choosing a token, both in a graph's own memory and outside it
_ACTIVATIONS = 16  # times the width, inside a block


def _chains_on_cpu(model: Model) -> int:
    """A kill loses the chains in flight, so there are about a minute's worth.

    With fewer than 32 a pass waits for memory, and with more than 192 it only leaves the processor's cache.
    """
    operations = _SECONDS_IN_FLIGHT * _OPERATIONS_A_CORE[model.precision] * torch.get_num_threads()
    return max(32, min(192, int(operations / (2 * model.shape.parameters * _USUAL_CHAIN_TOKENS))))


def _pages(shape: ModelConfig, dtype: torch.dtype, room: float, chains: int) -> int:
    return min(int(room / page_bytes(shape, dtype)), chains * pages_for(shape.context))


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
        if model.device.type == "cuda":
            torch.cuda.empty_cache()  # what torch has freed still counts as taken
            free = share * torch.cuda.mem_get_info(model.device)[0]
            return cls.on_gpu(model.shape, model.vocabulary, model.cache_dtype, free)
        chains = _chains_on_cpu(model)
        pages = _pages(model.shape, model.cache_dtype, 0.5 * share * free_memory(), chains)
        return cls(384, chains, pages, prefill_passes=0.75)

    @classmethod
    def on_gpu(cls, shape: ModelConfig, vocabulary: int, dtype: torch.dtype, free: float) -> "Limits":
        """The cache gets most of the `free` bytes. The rest must hold every layer's features, and the logits."""
        features = 4 * (shape.blocks + 1) * shape.width
        chain_bytes = _FEATURE_COPIES * features + _LOGIT_COPIES * 4 * vocabulary
        token_bytes = features + _ACTIVATIONS * 4 * shape.width
        chains = max(8, min(1024, int(0.2 * free / chain_bytes)))
        tokens = max(128, min(4096, int(0.1 * free / token_bytes)))
        return cls(tokens, chains, _pages(shape, dtype, 0.65 * free, chains), MIN_STEP_TOKENS)
