"""The speed of this machine's matrix products, which no engine can beat."""

import time
from functools import partial
from typing import Any

import torch

from riemanninfer.engine import kernels


@torch.inference_mode()
def peak_rate(precision: str, device: str) -> float:
    """Operations a second, multiplications and additions counted apart."""
    rows = 192 if device == "cpu" else 4096
    inputs = 2048
    outputs = 4096
    product: Any
    if precision == "int8" and (int8 := kernels.load("int8")):
        product = int8.Int8Product(torch.ones(outputs, inputs), None, torch.ones(inputs))
        values = torch.ones(rows, inputs)
    else:
        dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
        weight = torch.randn(outputs, inputs, dtype=dtype, device=device)
        product = partial(torch.nn.functional.linear, weight=weight)
        if device == "cpu" and (packing := kernels.load("packing")) and packing.can_pack(precision):
            product = packing.FloatProduct(weight, None)
        values = weight[:rows].clone()
    best = float("inf")
    for _ in range(12):
        start = time.perf_counter()
        product(values)[0, 0].item()
        best = min(best, time.perf_counter() - start)
    return 2 * rows * inputs * outputs / best
