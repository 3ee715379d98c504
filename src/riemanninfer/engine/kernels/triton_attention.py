"""Paged attention for CUDA that reduces its weights to statistics as it makes them.

Keys and values are [pages, key heads, PAGE, width]. A row is one query token. A tile is some consecutive rows that read
the same pages and share their step edges: part of a prompt or of one step, or sibling chains over their common prefix.

The statistics are attention over indicator columns, so they cost one more small product for each block of keys.
A row's keys may be split between two launches: the shared prefix with `final=False`, then its own keys from there on.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

# Columns of a head's statistics. The 16 lags come first, and the last three hold a split row's running softmax.
SINK = 16
PROMPT = 17
ENTROPY = 18
COLUMNS = 32


@triton.jit
def _attend(  # type: ignore[no-untyped-def]
    query,
    keys,
    values,
    tables,
    tiles,
    positions,
    prompts,
    edges,
    output,
    partial,
    statistics,
    row_stride,
    head_stride,
    table_stride,
    scale,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    M: tl.constexpr,
    N: tl.constexpr,
    WINDOW: tl.constexpr,
    SOFTCAP: tl.constexpr,
    CAPTURE: tl.constexpr,
    FINAL: tl.constexpr,
    PRECISION: tl.constexpr,
):
    tile, key_head = tiles + 5 * tl.program_id(0), tl.program_id(1)
    first, count, chain = tl.load(tile), tl.load(tile + 1), tl.load(tile + 2).to(tl.int64)
    start, end = tl.load(tile + 3), tl.load(tile + 4)
    if count == 0:
        return
    slot, channel, column = tl.arange(0, M), tl.arange(0, PADDED), tl.arange(0, 32)
    live = slot // GROUP < count
    row, head = (first + slot // GROUP).to(tl.int64), key_head * GROUP + slot % GROUP
    held = live[:, None] & (channel < WIDTH)
    q = tl.load(query + (row * row_stride + head * head_stride)[:, None] + channel, held, 0.0)
    position = tl.load(positions + row, live, 0)
    at = row * HEADS + head

    # The running softmax: its peak score, its sum, and the sum of each weight times its score less the peak.
    resumed = live & (start > 0)
    saved = statistics + at * 32
    peak, total = tl.load(saved + 29, resumed, -1e30), tl.load(saved + 30, resumed, 0.0)
    moment = tl.load(saved + 31, resumed, 0.0)
    mixed = tl.load(partial + at[:, None] * WIDTH + channel, held & resumed[:, None], 0.0)
    masses = tl.load(saved[:, None] + column, resumed[:, None] & (column < 18), 0.0)
    if CAPTURE:
        own = edges + first.to(tl.int64) * 16
        low = tl.load(own + column, column < 16, 0) + (column == 17)
        high = tl.load(own + column - 1, (column > 0) & (column < 16), 0)
        high = tl.where(
            column == 0, end, tl.where(column == 16, 1, tl.where(column == 17, tl.load(prompts + first), high))
        )
    if WINDOW:
        start = tl.maximum(start, tl.min(tl.where(live, position, end)) - WINDOW + 1)

    for block in range(start, end, N):
        key = block + tl.arange(0, N)
        page = tl.load(tables + chain * table_stride + key // 16, key < end, 0).to(tl.int64)
        where = ((page * (HEADS // GROUP) + key_head) * 16 + key % 16)[:, None] * WIDTH + channel
        there = (key < end)[:, None] & (channel < WIDTH)
        k, v = tl.load(keys + where, there, 0.0), tl.load(values + where, there, 0.0)
        score = tl.dot(q, tl.trans(k), input_precision=PRECISION) * scale
        if SOFTCAP > 0:
            score = SOFTCAP * (2 * tl.sigmoid(2 * score / SOFTCAP) - 1)
        visible = (key <= position[:, None]) & (key < end)
        if WINDOW:
            visible &= key > position[:, None] - WINDOW
        higher = tl.maximum(peak, tl.max(tl.where(visible, score, -1e30), 1))
        score = tl.where(visible, score - higher[:, None], 0.0)
        weight, fade = tl.where(visible, tl.exp(score), 0.0), tl.exp(peak - higher)
        narrow = weight.to(v.dtype)
        mixed = tl.dot(narrow, v, mixed * fade[:, None], input_precision=PRECISION)
        if CAPTURE:
            inside = (key[:, None] >= low) & (key[:, None] < high)
            masses = tl.dot(
                narrow, tl.where(inside, 1.0, 0.0).to(v.dtype), masses * fade[:, None], input_precision=PRECISION
            )
            moment = fade * (moment + total * (peak - higher)) + tl.sum(weight * score, 1)
        peak, total = higher, total * fade + tl.sum(weight, 1)

    if FINAL:
        total = tl.where(live, total, 1.0)
        tl.store(output + at[:, None] * WIDTH + channel, (mixed / total[:, None]).to(q.dtype), held)
        if CAPTURE:
            seen = tl.minimum(position + 1, WINDOW) if WINDOW else position + 1
            entropy = (tl.log(total) - moment / total) / tl.log(tl.maximum(seen, 2).to(tl.float32))
            tl.store(
                saved[:, None] + column,
                tl.where(column == 18, entropy[:, None], masses / total[:, None]),
                live[:, None],
            )
    else:
        tl.store(partial + at[:, None] * WIDTH + channel, mixed, held)
        state = tl.where(column == 29, peak[:, None], tl.where(column == 30, total[:, None], moment[:, None]))
        tl.store(saved[:, None] + column, tl.where(column < 29, masses, state), live[:, None])


def attend(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    tables: Tensor,
    tiles: Tensor,
    positions: Tensor,
    prompts: Tensor,
    edges: Tensor,
    output: Tensor,
    partial: Tensor,
    statistics: Tensor,
    scale: float,
    *,
    tile_rows: int,
    window: int,
    softcap: float,
    capture: bool,
    final: bool,
) -> None:
    """query, output [rows, heads, width]; partial the same in float32; statistics [rows, heads, COLUMNS] in float32.

    tiles  [tiles, 5]    first row, rows (0 for none, at most `tile_rows`), row of `tables`, first key, end of keys
    edges  [rows, LAGS]  falling positions: lag k is the attention from edges[k] up to edges[k - 1]
    """
    _, heads, width = query.shape
    group = heads // keys.shape[1]
    slots = max(16, triton.next_power_of_2(tile_rows * group))
    padded = max(16, triton.next_power_of_2(width))
    wide = query.dtype == torch.float32
    # Decoding with narrow heads. On an H200 at 1.7B, the small block and single warp took a step from 22.6 ms to 18.6.
    small = slots == 16 and padded <= 64
    block = 32 if wide or small or padded > 128 else 64
    warps = (2 if wide else 1) if small else 4
    _attend[len(tiles), keys.shape[1]](
        query, keys, values, tables, tiles, positions, prompts, edges, output, partial, statistics,
        query.stride(0), query.stride(1), tables.stride(0), scale,
        heads, group, width, padded, slots, block, window, softcap, capture, final,
        "ieee" if wide else "tf32", num_warps=warps, num_stages=2,
    )  # fmt: skip


@triton.jit
def _store_kv(  # type: ignore[no-untyped-def]
    key,
    value,
    keys,
    values,
    slots,
    key_row,
    key_head,
    value_row,
    value_head,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    SIZE: tl.constexpr,
):
    row, at = tl.program_id(0).to(tl.int64), tl.arange(0, SIZE)
    slot, head, channel, held = tl.load(slots + row).to(tl.int64), at // WIDTH, at % WIDTH, at < HEADS * WIDTH
    where = ((slot // 16 * HEADS + head) * 16 + slot % 16) * WIDTH + channel
    tl.store(keys + where, tl.load(key + row * key_row + head * key_head + channel, held), held)
    tl.store(values + where, tl.load(value + row * value_row + head * value_head + channel, held), held)


def store_kv(key: Tensor, value: Tensor, keys: Tensor, values: Tensor, slots: Tensor) -> None:
    """Writes key and value [rows, key heads, width] at `slots` [rows], each a page times PAGE plus a place in it."""
    rows, heads, width = key.shape
    strides = *key.stride()[:2], *value.stride()[:2]
    _store_kv[(rows,)](key, value, keys, values, slots, *strides, heads, width, triton.next_power_of_2(heads * width))
