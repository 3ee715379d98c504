"""Changes to a transformers model's layers that need only plain torch."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

from riemanninfer.geometry.token_metric import head_weights

_OUTPUT_PROJECTIONS = ("self_attn.o_proj", "self_attn.dense", "attn.c_proj")


def weight_of(layer: Any) -> Tensor:
    """A linear layer's weight as [outputs, inputs]; GPT-2 keeps it the other way round."""
    return layer.weight.T if isinstance(layer, Conv1D) else layer.weight


def text_model(network: Any) -> Any:
    """The language model inside a model that also sees images, on the same weights."""
    if not hasattr(network.config, "text_config"):
        return network
    with torch.device("meta"):
        text = AutoModelForCausalLM.from_config(network.config.text_config)
    text.model = network.model.language_model
    text.config = text.model.config
    text.lm_head = network.lm_head
    text.generation_config = network.generation_config
    return text


def weigh_heads(blocks: nn.Module, heads: int) -> None:
    """Gives each attention module `head_weights` [heads]: each head's share of its output projection."""
    for name, layer in blocks.named_modules():
        if name.endswith(_OUTPUT_PROJECTIONS):
            shares = head_weights(weight_of(layer).detach().float().cpu().numpy(), heads)
            attention = blocks.get_submodule(name.rpartition(".")[0])
            attention.head_weights = torch.tensor(shares, dtype=torch.float32, device=weight_of(layer).device)


def cast_parameters(network: nn.Module, dtype: torch.dtype) -> None:
    """Buffers keep their type: rotary frequencies need float32."""
    for layer in network.modules():
        for name, values in list(layer.named_parameters(recurse=False)):
            setattr(layer, name, nn.Parameter(values.to(dtype), requires_grad=False))


def fuse_norms(network: nn.Module) -> None:
    """One kernel for each norm of Llama's kind, where transformers launches seven."""
    layer: Any
    for layer in network.modules():
        if type(layer).__name__.endswith("RMSNorm") and hasattr(layer, "variance_epsilon"):
            shape = layer.weight.shape
            layer.forward = partial(
                nn.functional.rms_norm, normalized_shape=shape, weight=layer.weight, eps=layer.variance_epsilon
            )
