import numpy as np
import pytest
import torch

from riemanninfer.engine.calibration import CALIBRATION_TEXT
from riemanninfer.engine.chain import Chain
from riemanninfer.engine.engine import Engine
from riemanninfer.engine.limits import Limits
from riemanninfer.engine.model import Model
from riemanninfer.engine.recorder import Capture

MIXED = dict(sliding_window=21, layer_types=["sliding_attention", "full_attention", "sliding_attention"])
OPTIONS = {
    "gemma2": dict(MIXED, attn_logit_softcapping=1.5, final_logit_softcapping=3.0, query_pre_attn_scalar=9),
    "gemma3": MIXED,
    "gemma3_text": MIXED,
    "gpt2": dict(scale_attn_by_inverse_layer_idx=True),
    "granite": dict(attention_multiplier=0.2, logits_scaling=2.0, embedding_multiplier=3.0),
    "llama": dict(head_dim=80),
    "mistral": dict(sliding_window=19),
    "mixtral": dict(num_local_experts=4, sliding_window=19),
    "phi3": dict(sliding_window=33),
    "qwen2": dict(MIXED, use_sliding_window=True),
    "qwen3": dict(head_dim=128),
    "qwen3_moe": dict(num_experts=4, num_experts_per_tok=2, moe_intermediate_size=32),
    "smollm3": dict(no_rope_layers=[1, 0, 1]),
}


@pytest.fixture(scope="session")
def architecture(random_network):
    """A small model of a type, with the options that turn on its windows and caps."""
    return lambda kind, **options: random_network(kind, **OPTIONS.get(kind, {}) | options)


@pytest.fixture(scope="session")
def text(tokenizer):
    return tokenizer.encode(CALIBRATION_TEXT)


@pytest.fixture(scope="session")
def compare(tokenizer, text):
    """Runs some chains through the engine, and holds all that it captured to eager transformers."""

    def run(network, model=None, *, chains=None, tokens=True, maps=False, burst=1, tolerance=2e-4, **options):
        model = model or Model.borrow(network, tokenizer, "float32")
        capture = Capture(model.shape.select(None), tokens, maps)
        engine = Engine(model, capture, Limits(max_batch_tokens=37, max_chains=3, pages=64, burst=burst), **options)
        chains = chains or [
            Chain(text[:45], 45, limit=65),
            Chain(text[:45], 45, limit=60, temperature=1.0, stream="a"),
            Chain(text[:20] + text[70:150], 30),
            Chain(text[100:], 1),
            Chain(text[5:6], 1, limit=4),
        ]
        engine.add(chains)
        while engine.busy:
            engine.step()
        for chain in chains:
            check(network, model, chain, engine.trace(chain), tolerance)

    return run


def eager(network, tokens):
    """States come from hooks: some versions of transformers normalise the last that they return."""
    states = []
    blocks = next(module for name, module in network.named_modules() if name.endswith(("model.layers", "er.h")))
    hooks = [blocks[0].register_forward_pre_hook(lambda _, inputs: states.append(inputs[0]))]
    hooks += [block.register_forward_hook(lambda _, inputs, output: states.append(output)) for block in blocks]
    with torch.no_grad():
        output = network(tokens, output_attentions=True)
    for hook in hooks:
        hook.remove()
    weights = torch.cat(output.attentions).permute(2, 0, 1, 3)  # token, layer, head, key
    return torch.cat(states).transpose(0, 1).cpu(), weights.cpu(), output.logits[0, :-1].log_softmax(-1).cpu()


def check(network, model, chain, trace, tolerance):
    first = chain.prompt_length - 1
    tokens = torch.tensor([chain.tokens])
    states, weights, logprobs = (values[first:] for values in eager(network, tokens.to(network.device)))

    def close(actual, expected):
        np.testing.assert_allclose(actual, expected, atol=tolerance * max(1, float(abs(expected).max())))

    seen = (weights > 0).sum(-1).amax(-1, keepdim=True).clamp(min=2)
    entropy = torch.special.entr(weights).sum(-1) / seen.log()
    heads = torch.stack([entropy, weights[..., 0], weights[..., 1 : chain.prompt_length].sum(-1)], 2)
    if trace.tokens:
        for layer in range(states.shape[1]):
            close(trace.tokens.states[:, layer], states[:, layer])
        close(trace.tokens.heads[:, 1:], heads)
    close(trace.token_scores[1:, 0], logprobs.gather(1, tokens[0, first + 1 :, None])[:, 0])
    close(trace.token_scores[1:, 1], -logprobs.mean(1) - np.log(logprobs.shape[1]))
    close(trace.token_scores[1:, 2], -logprobs.topk(20).values.mean(1))
    if chain.limit and not chain.temperature and not chain.closed:
        assert chain.tokens[first + 1 :] == logprobs.argmax(1).tolist()

    shares = [module.head_weights for module in model.network.modules() if hasattr(module, "head_weights")]
    blended = torch.einsum("tlhk,lh->tlk", weights, torch.stack(shares).cpu())
    spans = chain.step_spans
    for step, (start, end) in enumerate(spans):
        rows = slice(start - first, end - first)
        close(trace.steps.states[step], states[rows].mean(0))
        close(trace.steps.heads[step, 1:], heads[rows].mean(0))
        for lag in range(min(step, 15)):
            close(trace.steps.attention[step, 1:, lag], blended[rows, :, slice(*spans[step - lag])].sum(-1).mean(0))
        if step:
            close(trace.steps.attention[step, 1:].sum(-1), blended[rows, :, 1:].sum(-1).mean(0))
    if trace.maps is not None:
        close(trace.maps[:, 1:], torch.cat([w[..., : first + t + 1].permute(2, 0, 1) for t, w in enumerate(weights)]))
