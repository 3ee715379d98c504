"""Replaces a model's linear layers, on a CPU, by products with weights packed once for oneDNN."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from riemanninfer.engine.kernels.int8 import BLOCK, Int8Product
from riemanninfer.engine.kernels.norm import FusedNorm
from riemanninfer.engine.kernels.threads import share_threads
from riemanninfer.engine.kernels.widening import WideningLinear, widen
from riemanninfer.engine.layers import cast_parameters, weight_of


def can_pack(precision: str) -> bool:
    return precision != "bfloat16" or torch.ops.mkldnn._is_mkldnn_bf16_supported()


class FloatProduct:
    def __init__(self, weight: Tensor, bias: Tensor | None):
        self.weight, self.bias = torch.ops.mkldnn._reorder_linear_weight(weight, 128), bias

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(inputs, self.weight, self.bias, "none", [], "")


@dataclass
class _Shared:
    """One product for the layers that read the same input, such as queries, keys and values."""

    product: Callable[[Tensor], Tensor]
    sizes: list[int]
    waiting: list[Tensor]


class _Projection(nn.Module):
    def __init__(self, shared: _Shared, first: bool):
        super().__init__()
        self.shared, self.first = shared, first

    def forward(self, inputs: Tensor) -> Tensor:
        shared = self.shared
        if self.first:
            output = shared.product(inputs.flatten(0, -2)).unflatten(0, inputs.shape[:-1])
            shared.waiting = list(output.split_with_sizes(shared.sizes, -1))
        return shared.waiting.pop(0)


def _trace(model: nn.Module, layers: dict[str, nn.Module], tokens: Tensor) -> list[tuple[list[str], Tensor]]:
    """Names of linear layers, grouped by the input that they share, with the size of that input's channels."""
    groups: list[tuple[list[str], Tensor]] = []
    previous: list[Tensor | None] = [None]

    def record(name: str, inputs: Tensor) -> None:
        if inputs is not previous[0]:
            # The first token counts: it is the attention sink, whose few huge channels every later token relies on.
            groups.append(([], inputs[0].square().mean(0).sqrt()))
        groups[-1][0].append(name)
        previous[0] = inputs

    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs, name=name: record(name, inputs[0]))
        for name, layer in layers.items()
    ]
    if layers:
        model(tokens, use_cache=False)
    for hook in hooks:
        hook.remove()
    return groups


def pack(model: nn.Module, calibration: list[int], dtype: torch.dtype, int8: bool) -> None:
    share_threads()
    if dtype == torch.float32:
        widen(model)
    cast_parameters(model, dtype)
    kinds = (nn.Linear, Conv1D, WideningLinear) if int8 else (nn.Linear, Conv1D)
    found: dict[str, Any] = {name: layer for name, layer in model.named_modules() if isinstance(layer, kinds)}
    for names, usual in _trace(model, found, torch.tensor([calibration if int8 else calibration[:2]])):
        layers: list[Any] = [found.pop(name) for name in names]
        weight = torch.cat([weight_of(layer) for layer in layers]).to(usual.dtype)
        bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
        whole_blocks = weight.shape[1] % BLOCK == 0
        product = Int8Product(weight, bias, usual) if int8 and whole_blocks else FloatProduct(weight, bias)
        shared = _Shared(product, [len(weight_of(layer)) for layer in layers], [])
        for name in names:
            model.set_submodule(name, _Projection(shared, first=name == names[0]))
    for name, layer in list(model.named_modules()):
        if type(layer).__name__.endswith("RMSNorm") and layer.weight.dtype == torch.float32:
            model.set_submodule(name, FusedNorm(layer))


def self_test() -> None:
    share_threads()
    layer = nn.Linear(BLOCK, BLOCK).requires_grad_(False)
    rows = torch.ones(2, BLOCK)
    FloatProduct(layer.weight, layer.bias)(rows)
    WideningLinear(layer.bfloat16())(rows)
