"""Float32 products with weights that stay in bfloat16, where the checkpoint put them.

Widening bfloat16 is exact, so it can wait until a weight is in a register. That halves memory and the time of small
batches, loads nothing in advance, and lets a machine's workers share one mapped file. torch has no such product.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor, nn

# A tile of sums fills three quarters of the processor's vector registers.
_ROWS = 6
_LANES, _OUTPUTS = (16, 4) if torch.backends.cpu.get_cpu_capability() == "AVX512" else (8, 2)
_PANEL = 16 * _LANES  # outputs whose weights stay in a core's cache while every row passes
_SPAN = 1024 if _LANES == 16 else 768  # features of a tile's rows that stay in the first-level cache


def _emit_tile(builder: Any, count: int, starts: Any, words: Any, stride: Any, begin: Any, end: Any) -> None:
    """Adds up `count` rows by _OUTPUTS dot products, over some of a weight row's `words`. A word holds two weights."""
    inputs, pairs, output = starts
    floats, ints = ir.VectorType(ir.FloatType(), _LANES), ir.VectorType(ir.IntType(32), _LANES)
    size, word = words.type, ints.element
    fma = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(floats, [floats] * 3), f"llvm.fmuladd.v{_LANES}f32"
    )
    prefetch = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(ir.VoidType(), [ir.IntType(8).as_pointer(), *[word] * 3]), "llvm.prefetch.p0"
    )

    def address(base: Any, offset: Any, kind: Any) -> Any:
        return builder.bitcast(builder.gep(base, [offset]), kind.as_pointer())

    sums = [[cgutils.alloca_once_value(builder, floats(None)) for _ in range(_OUTPUTS)] for _ in range(count)]
    with cgutils.for_range_slice(builder, begin, end, size(_LANES)) as (at, _):
        offsets = [builder.add(at, builder.mul(words, size(column))) for column in range(2 * _OUTPUTS)]
        both = [builder.load(address(pairs, offset, ints), typ=ints, align=1) for offset in offsets[:_OUTPUTS]]
        for offset in offsets[_OUTPUTS:]:
            builder.call(prefetch, [address(pairs, offset, ir.IntType(8)), word(0), word(3), word(1)])
        for odd, (widen, operand) in enumerate([(builder.shl, 16), (builder.and_, -(1 << 16))]):
            weights = [builder.bitcast(widen(pair, ints([operand] * _LANES)), floats) for pair in both]
            for row in range(count):
                offset = builder.add(builder.mul(at, size(2 * _ROWS)), size((odd * _ROWS + row) * _LANES))
                values = builder.load(address(inputs, offset, floats), typ=floats, align=1)
                for weight, total in zip(weights, sums[row], strict=True):
                    builder.store(builder.call(fma, [values, weight, builder.load(total)]), total)

    def add_neighbours(first: Any, second: Any, length: int) -> Any:
        picks = (ir.VectorType(word, length)(list(range(odd, 2 * length, 2))) for odd in (0, 1))
        return builder.fadd(*(builder.shuffle_vector(first, second, pick) for pick in picks))

    for row in range(count):
        parts = [builder.load(total) for total in sums[row]]
        while len(parts) > 1:
            parts = [add_neighbours(parts[i], parts[i + 1], _LANES) for i in range(0, len(parts), 2)]
        (folded,) = parts
        while folded.type.count > _OUTPUTS:
            folded = add_neighbours(folded, folded, folded.type.count // 2)
        target = address(output, builder.mul(stride, size(row)), folded.type)
        so_far = builder.fadd(folded, builder.load(target, typ=folded.type, align=1))
        builder.store(builder.select(builder.icmp_signed("==", begin, size(0)), folded, so_far), target, align=1)


@intrinsic
def _tile(_: Any, tiles: Any, pairs: Any, output: Any, count: Any, at: Any, begin: Any, end: Any) -> Any:
    """`at` has a flat offset into each of the three arrays."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [context.make_array(kind)(context, builder, values[i]) for i, kind in enumerate(signature.args[:3])]
        starts = [builder.gep(array.data, [builder.extract_value(values[4], i)]) for i, array in enumerate(arrays)]
        widths = [builder.extract_value(array.shape, 1) for array in arrays[1:]]
        for rows in range(1, _ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", values[3], values[3].type(rows))):
                _emit_tile(builder, rows, starts, *widths, *values[5:])

    return types.none(tiles, pairs, output, types.intp, types.UniTuple(types.intp, 3), types.intp, types.intp), emit


@intrinsic
def _unzip(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """Two vectors' worth of values: the even ones go to a flat offset, and the odd ones a tile's rows further on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        read, written = (
            builder.gep(context.make_array(signature.args[i])(context, builder, values[i]).data, [values[i + 1]])
            for i in (0, 2)
        )
        kind = ir.VectorType(ir.FloatType(), 2 * _LANES)
        both = builder.load(builder.bitcast(read, kind.as_pointer()), typ=kind, align=1)
        for odd in (0, 1):
            picks = ir.VectorType(ir.IntType(32), _LANES)(list(range(odd, 2 * _LANES, 2)))
            half = builder.shuffle_vector(both, both, picks)
            address = builder.gep(written, [values[3].type(odd * _ROWS * _LANES)])
            builder.store(half, builder.bitcast(address, half.type.as_pointer()), align=1)

    return types.none(source, types.intp, target, types.intp), emit


@njit(parallel=True, cache=True, nogil=True, error_model="numpy")
def _multiply(inputs: Any, pairs: Any, tiles: Any, threads: int, output: Any) -> None:
    (rows, width), (outputs, words) = inputs.shape, pairs.shape
    span = _LANES * -(-words // (_LANES * -(-width // _SPAN)))
    # In the order that a tile reads them: the even features of each row's next stretch, then the odd ones.
    for row in prange(rows):
        tile, place = divmod(np.int64(row), _ROWS)
        for at in range(0, width, 2 * _LANES):
            _unzip(inputs, np.int64(row) * width + at, tiles, (tile * width + at) * _ROWS + place * _LANES)
    panels, columns = threads * -(-outputs // (threads * _PANEL)), outputs // _OUTPUTS
    for panel in prange(panels):
        first, end = np.int64(panel) * columns // panels, (np.int64(panel) + 1) * columns // panels
        for begin in range(0, words, span):
            for top in range(0, rows, _ROWS):
                for column in range(first * _OUTPUTS, end * _OUTPUTS, _OUTPUTS):
                    offsets = top * width, column * words, top * outputs + column
                    _tile(tiles, pairs, output, min(_ROWS, rows - top), offsets, begin, min(begin + span, words))


class WideningLinear(nn.Module):
    """A row's result does not depend on the other rows, to the last bit."""

    def __init__(self, layer: nn.Linear):
        super().__init__()
        self.weight, self.bias = layer.weight.detach().contiguous(), layer.bias
        self._pairs = self.weight.view(torch.int16).numpy().view(np.int32)

    @staticmethod
    def suits(layer: nn.Module) -> bool:
        if not isinstance(layer, nn.Linear) or layer.weight.dtype != torch.bfloat16:
            return False
        return layer.in_features % (2 * _LANES) == layer.out_features % _OUTPUTS == 0

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.contiguous().view(-1, inputs.shape[-1]).numpy()
        tiles = torch.empty(-(-len(rows) // _ROWS), rows.shape[1] // (2 * _LANES), 2, _ROWS, _LANES)
        output = torch.empty(len(rows), len(self._pairs))
        _multiply(rows, self._pairs, tiles.numpy(), torch.get_num_threads(), output.numpy())
        return (output if self.bias is None else output.add_(self.bias)).view(*inputs.shape[:-1], len(self._pairs))


class _WideningEmbedding(nn.Module):
    def __init__(self, layer: nn.Embedding):
        super().__init__()
        self.weight = layer.weight.detach()

    def forward(self, tokens: Tensor) -> Tensor:
        return self.weight[tokens].float()


def widen(network: nn.Module) -> None:
    """Makes the bfloat16 tables and matrices of a network give float32 results, without copying them."""
    for name, layer in list(network.named_modules()):
        if WideningLinear.suits(layer):
            network.set_submodule(name, WideningLinear(layer))
        elif type(layer) is nn.Embedding and layer.weight.dtype == torch.bfloat16:
            network.set_submodule(name, _WideningEmbedding(layer))
