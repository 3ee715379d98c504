"""Linear layers in 8-bit integers on a CPU.

Language models have a few input channels far larger than the rest, which ruin plain rounding. Each channel is first
rescaled to share its range with the weights, then blocks of 64 channels are mixed by a Hadamard rotation, and each row
gets a scale of its own, so a token's result does not depend on its neighbours in the batch.
"""

from typing import Any

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from riemanninfer.engine.kernels.int8_products import Product, saturates
from riemanninfer.engine.kernels.simd import LANES, absolute, fma, hadamard, largest, load, maximum, splat, store

BLOCK = 4 * LANES
_CACHE_LINE = 64


@njit(parallel=True, cache=True, nogil=True, error_model="numpy")
def _quantise(inputs: Any, smoothing: Any, in_pairs: bool, codes: Any, scales: Any) -> None:
    """With `in_pairs`, two neighbouring codes sum to 127 at most, which costs far less than dropping a bit."""
    width = inputs.shape[1]
    height = codes.shape[2]
    for row in prange(len(inputs)):
        source = inputs[row]
        rotated = np.empty(width, np.float32)
        peak = splat(1e-20)
        for at in range(0, width, BLOCK):
            a = hadamard(load(source, at) * load(smoothing, at))
            b = hadamard(load(source, at + LANES) * load(smoothing, at + LANES))
            c = hadamard(load(source, at + 2 * LANES) * load(smoothing, at + 2 * LANES))
            d = hadamard(load(source, at + 3 * LANES) * load(smoothing, at + 3 * LANES))
            a, b, c, d = a + b, a - b, c + d, c - d
            for part, mixed in enumerate((a + c, b + d, a - c, b - d)):
                peak = maximum(absolute(mixed), peak)
                store(rotated, at + part * LANES, mixed)
        reach = largest(peak)
        for at in range(0, width * in_pairs, 2):
            reach = max(reach, abs(rotated[at] + rotated[at + 1]))
        scales[row] = reach / 127
        inverse = splat(1 / scales[row])
        rounded = rotated.view(np.uint8)
        for at in range(0, width, LANES):
            store(rounded, at, fma(load(rotated, at), inverse, splat(128.5)))
        words = rotated.view(np.int32)
        target = codes[row // height]
        for word in range(len(target)):
            target[word, row % height] = words[word]


def _quantised(
    values: np.ndarray, smoothing: np.ndarray, height: int, in_pairs: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Codes in tiles of `height` rows, and each row's scale. The rows that fill up the last tile have a scale of 0."""
    tiles = -(-len(values) // height)
    size = tiles * height * values.shape[1]
    # NumPy asks for huge pages, and torch does not.
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % _CACHE_LINE
    codes = np.ndarray((tiles, values.shape[1] // 4, height), np.int32, raw, start)
    scales = np.zeros(tiles * height, np.float32)
    _quantise(values, smoothing, in_pairs, codes, scales)
    return codes, scales


class Int8Product:
    """`inputs @ weight.T + bias`, given the usual size of each input channel."""

    def __init__(self, weight: Tensor, bias: Tensor | None, usual: Tensor, kind: Any = Product):
        values = weight.contiguous().numpy()
        sizes = torch.from_numpy(np.einsum("oi,oi->i", values, values) / len(values)).sqrt()
        balance = (usual.clamp(min=usual.median() / 4) / sizes.clamp(min=1e-6)).sqrt().clamp(min=1e-6).numpy()
        self._product = kind(*_quantised(values, balance / BLOCK, kind.OUTPUTS, saturates(kind)))
        self._smoothing = 1 / balance
        self._outputs = len(weight)
        self._bias = bias

    def __call__(self, inputs: Tensor) -> Tensor:
        rows = inputs.contiguous().numpy()
        padded = self._product(*_quantised(rows, self._smoothing, self._product.ROWS))
        output = torch.from_numpy(padded[: len(rows), : self._outputs])
        return output if self._bias is None else output.add_(self._bias)


def self_test() -> None:
    saturates(Product)
