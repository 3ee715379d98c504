"""Products of unsigned 8-bit inputs and signed 8-bit weights, as float32.

Codes lie in tiles, [tiles, features / 4, height], and a 32-bit word holds four features of one row. A product says what
heights it wants. Every code is stored plus 128.

Decoding has few rows and waits for memory, so `TiledProduct` fetches the next weights while it multiplies. oneDNN's
product does not, but it knows more processors.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import config, njit, prange, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

_FEATURES = set((config.CPU_FEATURES or get_host_cpu_features()).split(","))
_WIDE = "+avx512vnni" in _FEATURES
_VNNI = _WIDE or "+avxvnni" in _FEATURES
# A tile of sums fills half of the processor's vector registers.
_LANES, _ROWS = (16, 8) if _WIDE else (8, 4)
_OUTPUTS = 2 * _LANES
_LINE = 16  # words in a cache line
_WORD = ir.IntType(32)
_INTS = ir.VectorType(_WORD, _LANES)
_FLOATS = ir.VectorType(ir.FloatType(), _LANES)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), arguments)


def _add_products(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """Each lane gains the dot product of its four inputs and four weights."""
    if _VNNI:
        return _call(builder, f"x86.avx512.vpdpbusd.{32 * _LANES}", _INTS, sums, inputs, weights)
    octets = ir.VectorType(ir.IntType(8), 4 * _LANES)
    shorts = ir.VectorType(ir.IntType(16), 2 * _LANES)
    pairs = _call(builder, "x86.avx2.pmadd.ub.sw", shorts, *(builder.bitcast(x, octets) for x in (inputs, weights)))
    return builder.add(sums, _call(builder, "x86.avx2.pmadd.wd", _INTS, pairs, shorts([1] * shorts.count)))


def _splat(builder: Any, value: Any) -> Any:
    kind = ir.VectorType(value.type, _LANES)
    first = builder.insert_element(kind(None), value, _WORD(0))
    return builder.shuffle_vector(first, first, _INTS(None))


@intrinsic
def _tile(_: Any, arrays: Any, offsets: Any, words: Any, stride: Any, ahead: Any, pace: Any) -> Any:
    """_ROWS by _OUTPUTS results, from a flat offset into each array. It prefetches weights from `ahead` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        words, stride, ahead, pace = values[2:]
        size = words.type
        codes, row_scales, weights, biases, scales, output = (
            builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
            for kind, array, offset in zip(arrays, *(cgutils.unpack_tuple(builder, x) for x in values[:2]), strict=True)
        )

        def at(base: Any, index: Any, times: Any, more: int = 0) -> Any:
            return builder.gep(base, [builder.add(builder.mul(index, times), size(more))])

        def vector(address: Any, kind: Any) -> Any:
            return builder.load(builder.bitcast(address, kind.as_pointer()), typ=kind, align=1)

        halves = (0, _LANES)
        starts = [vector(builder.gep(biases, [size(half)]), _INTS) for half in halves]
        sums = [[cgutils.alloca_once_value(builder, start) for start in starts] for _ in range(_ROWS)]
        with cgutils.for_range(builder, words) as loop:
            for line in range(0, _OUTPUTS, _LINE):
                wanted = at(builder.gep(weights, [ahead]), loop.index, pace, line)
                address = builder.bitcast(wanted, ir.IntType(8).as_pointer())
                _call(builder, "prefetch.p0", ir.VoidType(), address, _WORD(0), _WORD(2), _WORD(1))
            columns = [vector(at(weights, loop.index, size(_OUTPUTS), half), _INTS) for half in halves]
            for row in range(_ROWS):
                inputs = _splat(builder, builder.load(at(codes, loop.index, size(_ROWS), row)))
                for column, total in zip(columns, sums[row], strict=True):
                    builder.store(_add_products(builder, builder.load(total), inputs, column), total)

        for row in range(_ROWS):
            row_scale = _splat(builder, builder.load(builder.gep(row_scales, [size(row)])))
            for half, total in zip(halves, sums[row], strict=True):
                scale = vector(builder.gep(scales, [size(half)]), _FLOATS)
                result = builder.fmul(builder.fmul(builder.sitofp(builder.load(total), _FLOATS), scale), row_scale)
                target = builder.bitcast(at(output, stride, size(row), half), _FLOATS.as_pointer())
                builder.store(result, target, align=1)

    return types.none(arrays, types.UniTuple(types.intp, len(arrays)), *[types.intp] * 4), emit


@njit(parallel=True, cache=True, nogil=True, error_model="numpy")
def _multiply(codes: Any, row_scales: Any, weights: Any, biases: Any, scales: Any, output: Any) -> None:
    tiles, words, _ = codes.shape
    stride = output.shape[1]
    # Between them, a panel's tiles prefetch the whole of the next panel.
    pace = -(-_OUTPUTS // tiles)
    for panel in prange(len(weights)):
        column = np.int64(panel) * _OUTPUTS
        for tile in range(tiles):
            top = tile * _ROWS
            arrays = codes, row_scales, weights, biases, scales, output
            offsets = top * words, top, column * words, column, column, top * stride + column
            _tile(arrays, offsets, words, stride, words * _OUTPUTS + tile * words * _OUTPUTS // tiles, pace)


@njit(parallel=True, cache=True, nogil=True)
def _make_signed(weights: Any, biases: Any) -> None:
    """In place. `biases` undo the 128 that every input has had added."""
    for panel in prange(len(weights)):
        for word in range(weights.shape[1]):
            for at in range(4 * _OUTPUTS):
                weights[panel, word, at] ^= -128
                biases[panel, at // 4] -= 128 * weights[panel, word, at]


class TiledProduct:
    """For x86 processors with AVX2 or better."""

    ROWS = _ROWS
    OUTPUTS = _OUTPUTS

    def __init__(self, codes: np.ndarray, scales: np.ndarray):
        biases = np.zeros((len(codes), _OUTPUTS), np.int32)
        _make_signed(codes.view(np.int8), biases)
        self._weights = codes, biases, scales

    def __call__(self, codes: np.ndarray, scales: np.ndarray) -> np.ndarray:
        output = np.empty((len(scales), len(self._weights[2])), np.float32)
        _multiply(codes, scales, *self._weights, output)
        return output


class OneDnnProduct:
    ROWS = OUTPUTS = 1

    def __init__(self, codes: np.ndarray, scales: np.ndarray):
        signed = torch.from_numpy(codes).flatten(1).view(torch.int8) ^ -128
        self._weight = torch.ops.onednn.qlinear_prepack(signed, [128, signed.shape[1]])
        self._scales = torch.from_numpy(scales)
        self._zeros = torch.zeros(len(codes), dtype=torch.long)

    def __call__(self, codes: np.ndarray, scales: np.ndarray) -> np.ndarray:
        inputs = torch.from_numpy(codes).flatten(1).view(torch.uint8)
        output = torch.ops.onednn.qlinear_pointwise.default(
            inputs, 1.0, 128, self._weight, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return output.mul_(torch.from_numpy(scales)[:, None]).numpy()


Product = TiledProduct if "+avx2" in _FEATURES and "+amx-int8" not in _FEATURES else OneDnnProduct


@cache
def saturates(kind: Any) -> bool:
    """Processors without VNNI add each two neighbouring products in 16 bits, which full-range weights overflow."""
    words = 16

    def largest(height: int) -> tuple[np.ndarray, np.ndarray]:
        return np.full((1, words, height), -1, np.int32), np.ones(height, np.float32)

    return bool(kind(*largest(kind.OUTPUTS))(*largest(kind.ROWS))[0, 0] != 4 * words * 127 * 127)
