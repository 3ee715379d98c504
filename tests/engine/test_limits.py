from types import SimpleNamespace

import pytest
import torch

from riemanninfer.engine.cache import Cache
from riemanninfer.engine.checkpoint import ModelConfig
from riemanninfer.engine.limits import Limits
from riemanninfer.engine.recorder import Capture, Recorder

QWEN3_8B = ModelConfig(blocks=36, width=4096, heads=32, key_heads=8, head_width=128, context=40960, parameters=7.6e9)
VOCABULARY = 151936


@pytest.mark.parametrize("free", [2e9, 7e9, 30e9, 62e9])
def test_the_buffers_of_every_layer_leave_a_gpu_room_for_the_logits(free):
    limits = Limits.on_gpu(QWEN3_8B, VOCABULARY, torch.bfloat16, free)
    model = SimpleNamespace(shape=QWEN3_8B, device=torch.device("meta"))
    recorder = Recorder(model, Capture(QWEN3_8B.select(None)), limits.max_batch_tokens, limits.max_chains)
    cache = Cache(QWEN3_8B, limits.pages + 1, torch.bfloat16, model.device, transposed_keys=False)
    held = sum(tensor.nbytes for tensor in (recorder.features, recorder.cells, cache.keys, cache.values))
    assert held + 8 * 4 * VOCABULARY * limits.max_chains < 0.95 * free


def test_a_large_gpu_takes_a_full_batch():
    limits = Limits.on_gpu(QWEN3_8B, VOCABULARY, torch.bfloat16, 62e9)
    assert (limits.max_chains, limits.max_batch_tokens) == (1024, 4096)
